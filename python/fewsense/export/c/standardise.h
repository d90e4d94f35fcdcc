static void FS_standardise(const FS_real* in, FS_real* out, int size, const FS_real* mean,
                           const FS_real* scale) {
  for (int j = 0; j < size; ++j) out[j] += (in[j] - mean[j]) * scale[j];
}
