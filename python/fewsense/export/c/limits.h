static int FS_is_all_nines(FS_real value) {
  const FS_real size = FS_MATH(fabs)(value);
  FS_real power = 100;
  if (!(size >= 99 && size < (FS_real)1e7)) return 0;
  while (power < size) power *= 10;
  for (FS_real last = 1; last > (FS_real)0.0005; last /= 10) {
    if (FS_MATH(fabs)(power - last - size) < (FS_real)1e-7 * size) return 1;
  }
  return 0;
}

static int FS_is_impossible(int j, FS_real value) {
  return value < FS_low[j] || value > FS_high[j] ||
         ((value < FS_usual_low[j] || value > FS_usual_high[j]) && FS_is_all_nines(value));
}
