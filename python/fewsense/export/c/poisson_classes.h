static int FS_answer(FS_real* readings, float* outputs, float* deviations, int* familiar) {
  FS_real total = 0;
  (void)deviations;
  *familiar = FS_screen_counts(readings);
  FS_fill(FS_scores, FS_N_OUTPUTS, 0);
  FS_fill(FS_decays, FS_N_OUTPUTS, FS_RATE);
  for (int j = 0; j < FS_N_READINGS; ++j) {
    if (isnan(readings[j])) continue;
    total += readings[j];
    for (int k = 0; k < FS_N_OUTPUTS; ++k) {
      const FS_real response = (FS_real)FS_response[(long)j * FS_N_OUTPUTS + k];
      FS_decays[k] += response;
      if (readings[j] > 0) FS_scores[k] += readings[j] * FS_MATH(log)(response + (FS_real)1e-12);
    }
  }
  const FS_real evidence = FS_MATH(pow)(1 + FS_MATH(fmax)(total, FS_LEAST_TOTAL), -FS_EXPONENT);
  for (int k = 0; k < FS_N_OUTPUTS; ++k) {
    const FS_real score = FS_scores[k] - (FS_SHAPE + total) * FS_MATH(log)(FS_decays[k]);
    FS_scores[k] = FS_FACTOR * evidence * score + FS_log_priors[k];
  }
  FS_softmax(FS_scores, FS_N_OUTPUTS);
  for (int k = 0; k < FS_N_OUTPUTS; ++k) outputs[k] = (float)FS_scores[k];
  return 1;
}
