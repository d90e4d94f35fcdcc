/* Sets to NaN the counts that are negative, or absurd beside the sample's others. Returns whether
 * any reading is left. */
static int FS_screen_counts(FS_real* readings) {
  FS_real greatest[4] = {0, 0, 0, 0};
  int n_live = 0;
  for (int j = 0; j < FS_N_READINGS; ++j) {
    FS_real multiple = readings[j] / FS_usual_counts[j];
    if (readings[j] < 0) readings[j] = (FS_real)NAN;
    n_live += !isnan(readings[j]);
    for (int k = 0; k < 4; ++k) {
      const FS_real kept = greatest[k];
      if (multiple > kept) greatest[k] = multiple, multiple = kept;
    }
  }
  const FS_real most = FS_MATH(fmax)(10, 100 * greatest[n_live < 8 ? 1 : n_live < 12 ? 2 : 3]);
  for (int j = 0; n_live > 1 && j < FS_N_READINGS; ++j) {
    if (readings[j] > most * FS_usual_counts[j]) readings[j] = (FS_real)NAN;
  }
  return n_live > 0;
}
