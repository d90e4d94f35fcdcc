/* The geometric mean of Gamma(x, 1). */
static FS_real FS_exp_digamma(FS_real x) {
  const FS_real steps = 1 / x + 1 / (x + 1) + 1 / (x + 2);
  const FS_real centre = x + (FS_real)2.5;
  const FS_real series = centre + (1 - 37 / (240 * centre * centre)) / (24 * centre);
  return series * FS_MATH(exp)(-FS_MATH(fmin)(steps, 40));
}

static int FS_answer(FS_real* readings, float* outputs, float* deviations, int* familiar) {
  (void)deviations;
  *familiar = FS_screen_counts(readings);
  FS_fill(FS_decays, FS_N_OUTPUTS, FS_RATE);
  for (int j = 0; j < FS_N_READINGS; ++j) {
    const FS_real live = isnan(readings[j]) ? 0 : (FS_real)FS_weights[j];
    FS_ADD_PRODUCT(&live, 1, FS_response + (long)j * FS_N_OUTPUTS, FS_N_OUTPUTS, FS_decays)
  }
  FS_fill(FS_amounts, FS_N_OUTPUTS, FS_SHAPE / FS_RATE);
  for (int left = FS_ITERATIONS; left > 0; --left) {
    FS_fill(FS_pulls, FS_N_OUTPUTS, 0);
    for (int j = 0; j < FS_N_READINGS; ++j) {
      const float* const response = FS_response + (long)j * FS_N_OUTPUTS;
      FS_real rate = FS_DARK + (FS_real)1e-12;
      if (!(readings[j] > 0)) continue;
      for (int k = 0; k < FS_N_OUTPUTS; ++k) rate += FS_amounts[k] * (FS_real)response[k];
      const FS_real ratio = (FS_real)FS_weights[j] * readings[j] / rate;
      FS_ADD_PRODUCT(&ratio, 1, response, FS_N_OUTPUTS, FS_pulls)
    }
    for (int k = 0; k < FS_N_OUTPUTS; ++k) {
      const FS_real shape = FS_SHAPE + FS_amounts[k] * FS_pulls[k];
      FS_amounts[k] = (FS_IS_GEOMETRIC && left > 1 ? FS_exp_digamma(shape) : shape) / FS_decays[k];
    }
  }
  for (int k = 0; k < FS_N_OUTPUTS; ++k) outputs[k] = (float)FS_amounts[k];
  return 1;
}
