static FS_real FS_pattern_sum(const FS_real* components, int output) {
  FS_real sum = 0;
  for (int c = 0; c < FS_N_SCORES; ++c)
    sum += components[c] * (FS_real)FS_patterns[(long)c * FS_N_OUTPUTS + output];
  return sum;
}

static void FS_set_deviations(const FS_sample* sample, float* deviations) {
  const int n_draws = FS_N_DRAWS(*sample);
  const FS_real excess = FS_MATH(fmax)(0, sample->distance - sample->usual);
  const FS_real widening =
      FS_MATH(sqrt)(1 + (excess > 0 ? excess / (FS_real)sample->n_live_inputs : 0));
  for (int k = 0; k < FS_N_OUTPUTS; ++k) deviations[k] = 0;
  for (int draw = 0; draw < n_draws; ++draw) {
    FS_run_draw(sample, draw);
    FS_run_noise(FS_inputs, FS_log_factors);
    for (int c = 0; c < FS_N_SCORES; ++c) FS_scores[c] -= FS_components[c];
    for (int k = 0; k < FS_N_OUTPUTS; ++k) {
      const FS_real departure = n_draws > 1 ? FS_pattern_sum(FS_scores, k) : 0;
      const FS_real own =
          (FS_real)FS_deviations[k] * FS_MATH(exp)(FS_log_factors[k % FS_N_FACTORS] / 2);
      deviations[k] = (float)FS_MATH(hypot)((FS_real)deviations[k], FS_MATH(hypot)(own, departure));
    }
  }
  const FS_real factor =
      FS_MATH(fmax)(1, widening / FS_HELD_OUT_WIDENING) / FS_MATH(sqrt)((FS_real)n_draws);
  for (int k = 0; k < FS_N_OUTPUTS; ++k) deviations[k] *= (float)factor;
}

static int FS_answer(FS_real* readings, float* outputs, float* deviations, int* familiar) {
  const FS_sample sample = FS_screen(readings, familiar);
  const int n_draws = FS_N_DRAWS(sample);
  FS_fill(FS_components, FS_N_SCORES, 0);
  for (int draw = 0; draw < n_draws; ++draw) {
    FS_run_draw(&sample, draw);
    for (int c = 0; c < FS_N_SCORES; ++c) FS_components[c] += FS_scores[c] / (FS_real)n_draws;
  }
  for (int k = 0; k < FS_N_OUTPUTS; ++k)
    outputs[k] = (float)((FS_real)FS_baseline[k] + FS_pattern_sum(FS_components, k));
  if (deviations) FS_set_deviations(&sample, deviations);
  for (int j = 0; j < FS_N_READ; ++j) {
    float* output = outputs + FS_read_outputs[j];
    if (isnan(readings[j])) continue;
    *output = FS_read_weights[j] == 1
                  ? (float)readings[j]
                  : *output + FS_read_weights[j] * ((float)readings[j] - *output);
    if (deviations) deviations[FS_read_outputs[j]] = FS_read_deviations[j];
  }
  return 1;
}
