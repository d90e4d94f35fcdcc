static int FS_answer(FS_real* readings, float* outputs, float* deviations, int* familiar) {
  const FS_sample sample = FS_screen(readings, familiar);
  const int is_blind = sample.n_dead == FS_N_READINGS;
  const int n_draws = is_blind ? 1 : FS_N_DRAWS(sample);
  const FS_real strangeness = sample.distance / (FS_FAMILIAR_RATIO * sample.usual);
  const FS_real trust =
      !is_blind && strangeness > 1 ? (FS_real)0.9 / FS_MATH(sqrt)(strangeness) : 1;
  (void)deviations;
  for (int k = 0; k < FS_N_OUTPUTS; ++k) outputs[k] = (float)((1 - trust) * FS_equal_shares[k]);
  for (int draw = 0; draw < n_draws; ++draw) {
    FS_run_draw(&sample, draw);
    for (int k = 0; k < FS_N_OUTPUTS; ++k) {
      FS_scores[k] = FS_log_priors[k] + (is_blind ? 0 : FS_FACTOR * FS_evidence[0] * FS_scores[k]);
    }
    FS_softmax(FS_scores, FS_N_OUTPUTS);
    for (int k = 0; k < FS_N_OUTPUTS; ++k)
      outputs[k] += (float)(trust * FS_scores[k] / (FS_real)n_draws);
  }
  return 1;
}
