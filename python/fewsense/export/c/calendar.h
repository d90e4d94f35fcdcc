static double FS_phase(double time, double days) {
  const double turns = time / (86400 * days);
  return turns - floor(turns);
}

static int FS_cycle_part(double time, double days, int n_parts) {
  return (int)(FS_phase(time, days) * n_parts + 1e-6) % n_parts;
}

/* From 0 for Monday. 1970 began on a Thursday. */
static int FS_weekday(double time) { return FS_cycle_part(time + 3 * 86400.0, 7, 7); }

static int FS_trusts(double time) {
  return FS_trusted[FS_cycle_part(time, 1, 24)] && FS_trusted[24 + FS_weekday(time)] &&
         FS_trusted[31 + FS_cycle_part(time, 365.2425, 12)];
}

/* cos x, sin x, cos 2x and so on. Returns their end. */
static FS_real* FS_harmonics(double phase, int count, FS_real* terms) {
  for (int k = 0; k < count; ++k) {
    const double turns = phase * (k / 2 + 1);
    const FS_real angle = (FS_real)(6.283185307179586 * (turns - floor(turns)));
    terms[k] = k % 2 ? FS_MATH(sin)(angle) : FS_MATH(cos)(angle);
  }
  return terms + count;
}

static FS_real* FS_scaled_terms(const FS_real* terms, int count, FS_real factor, FS_real* out) {
  for (int k = 0; k < count; ++k) out[k] = factor * terms[k];
  return out + count;
}

static void FS_set_features(double time) {
  FS_real* const year = FS_harmonics(FS_phase(time, 1), FS_DAY_TERMS - 1, FS_features + 1);
  FS_real* next = FS_harmonics(FS_phase(time, 365.2425), FS_YEAR_TERMS, year);
  const int weekday = FS_weekday(time);
  FS_features[0] = 1;
  next = FS_scaled_terms(FS_features, FS_WEEKEND_TERMS, (FS_real)(weekday >= 5), next);
  for (int day = 0; day < 7; ++day)
    next = FS_scaled_terms(FS_features, FS_WEEKDAY_TERMS, (FS_real)(weekday == day), next);
  for (int k = 0; k < 2 && FS_SEASONAL_TERMS > 0; ++k)
    next = FS_scaled_terms(FS_features + 1, FS_SEASONAL_TERMS, year[k], next);
}
