static void FS_log_counts(const FS_real* in, FS_real* out, int size, FS_real most_total) {
  FS_real total = 0;
  for (int j = 0; j < size; ++j) total += isnan(in[j]) ? 0 : in[j];
  const FS_real scale = total > most_total ? most_total / total : 1;
  for (int j = 0; j < size; ++j) out[j] += FS_MATH(log1p)(scale * in[j]);
}
