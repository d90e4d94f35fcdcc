static void FS_score_terms(void) {
  for (int term = 0; term < FS_N_TERMS; ++term) {
    const int kind = term / FS_N_REFERENCES, k = term % FS_N_REFERENCES;
    FS_real brightness;
    FS_terms[term] =
        FS_kind_constants[kind] + FS_log_shares[k] +
        FS_integrate(FS_kind_shapes[kind], FS_kind_rates[kind], FS_counts,
                     FS_light + k * FS_N_READINGS, FS_dark, FS_N_READINGS, &brightness);
  }
}

/* The test of fit, with the brightness free within its range. */
static int FS_term_fits(int term) {
  const FS_real* const light = FS_light + term % FS_N_REFERENCES * FS_N_READINGS;
  const int n_used = FS_weigh(0, 0);
  FS_real brightness = 1, misfit = 0;
  (void)FS_sweep;
  for (int step = 0; step < 3; ++step) {
    FS_real seen = 0, expected = FS_LEAST_COUNT;
    for (int i = 0; i < FS_N_READINGS; ++i) {
      const FS_real lit = brightness * light[i];
      const FS_real weight = FS_weights[i] * (FS_dark[0] > 0 ? lit / (lit + FS_dark[i]) : 1);
      seen += weight * (FS_seen[i] - FS_dark[i]);
      expected += weight * light[i];
    }
    brightness = FS_smaller(FS_larger(seen / expected, FS_LEAST_BRIGHTNESS), 100);
  }
  for (int i = 0; i < FS_N_READINGS; ++i) {
    const FS_real mean = brightness * light[i] + FS_dark[i] + FS_LEAST_COUNT;
    misfit +=
        FS_weights[i] * FS_deviance(FS_seen[i], mean) / (1 + FS_TOLERANCE * FS_TOLERANCE * mean);
  }
  return FS_is_chance(misfit, n_used - 1);
}

#define FS_IS_NO_STRANGER(log_sum, term) 1
