static void FS_log_counts(const FS_real* in, FS_real* out, int size) {
  for (int j = 0; j < size; ++j) out[j] += FS_MATH(log1p)(in[j]);
}
