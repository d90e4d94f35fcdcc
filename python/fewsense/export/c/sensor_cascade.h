/* The bundle that awaits its readings, or -1; and whether the run has an answer. */
static int FS_bundle = -1, FS_is_sure;

static FS_real FS_run_strangeness(void) {
  const FS_real n = (FS_real)FS_n_conditioned();
  FS_real nearest = (FS_real)INFINITY;
  for (int c = 0; c < FS_N_CLASSES; ++c) {
    if (FS_by_gaussians[c] > 0) nearest = FS_MATH(fmin)(nearest, FS_distances[c]);
  }
  return nearest / (n + FS_MATH(sqrt)(20 * n) + 10) / FS_RUN_FAMILIAR_RATIO;
}

static void FS_answer_so_far(void) {
  const FS_real strangeness = FS_run_strangeness();
  int band = 0;
  for (int i = 0; i < FS_N_BANDS; ++i) band = FS_first_steps[i] <= FS_n_steps ? i : band;
  const FS_real* const offsets = FS_band_offsets + band * FS_N_OUTPUTS;
  for (int j = 0; j < FS_N_READINGS; ++j) {
    FS_filled[j] = isnan(FS_run_readings[j]) ? 0 : FS_standard[j];
    for (long c = 0; isnan(FS_run_readings[j]) && c < FS_N_CLASSES; ++c) {
      FS_filled[j] += FS_by_gaussians[c] * FS_means[c * FS_N_READINGS + j];
    }
  }
  FS_filled[FS_N_READINGS] = FS_MATH(sqrt)((FS_real)FS_n_live / FS_N_READINGS);
  FS_run_network(FS_filled, FS_early);
#if FS_HAS_TARGETS
  for (int k = 0; k < FS_N_OUTPUTS; ++k) {
    const FS_real log_variance = FS_MATH(fmax)(-14, FS_MATH(fmin)(4, FS_early[FS_N_OUTPUTS + k]));
    FS_values[k] = FS_target_means[k] + FS_target_units[k] * FS_early[k];
    FS_spreads[k] = FS_target_units[k] * FS_MATH(sqrt)(FS_MATH(exp)(log_variance + offsets[k]) *
                                                       FS_MATH(fmax)(1, strangeness));
  }
#else
  const FS_real* const weights = FS_band_weights + 3 * band;
  const FS_real trust = strangeness > 1 ? (FS_real)0.9 / FS_MATH(sqrt)(strangeness) : 1;
  for (int k = 0; k < FS_N_OUTPUTS; ++k) {
    FS_values[k] = offsets[k] + weights[0] * FS_early[k] +
                   weights[1] * FS_floored_log(FS_by_gaussians[k]) +
                   weights[2] * FS_floored_log(FS_by_latents[k]);
  }
  FS_softmax(FS_values, FS_N_OUTPUTS);
  for (int k = 0; k < FS_N_OUTPUTS; ++k) {
    FS_values[k] = trust * FS_values[k] + (1 - trust) * FS_equal_shares[k];
  }
#endif
  if (FS_n_steps == FS_N_BUNDLES) {
    float values[FS_N_OUTPUTS], deviations[FS_N_OUTPUTS] = {0};
    int familiar = 0;
    FS_fixed_answer(FS_run_readings, values, deviations, &familiar);
    for (int k = 0; k < FS_N_OUTPUTS; ++k) {
      FS_values[k] += FS_FIXED_SHARE * ((FS_real)values[k] - FS_values[k]);
      FS_spreads[k] += FS_FIXED_SHARE * ((FS_real)deviations[k] - FS_spreads[k]);
    }
  }
}

static void FS_choose(void) {
  FS_real gain = 0, greatest = 0, loss = 0;
  for (int k = 0; k < FS_N_OUTPUTS; ++k) {
#if FS_HAS_TARGETS
    const FS_real relative = FS_target_units[k] > 0 ? FS_spreads[k] / FS_target_units[k] : 0;
    greatest = FS_MATH(fmax)(greatest, FS_spreads[k]);
    loss += relative * relative;
#else
    greatest = FS_MATH(fmax)(greatest, FS_values[k]);
    loss = 1 - greatest;
#endif
  }
  const int is_confident = (FS_HAS_TARGETS ? -greatest : greatest) >= FS_LEAST_CONFIDENCE;
  FS_is_sure = FS_HAS_TARGETS || is_confident;
  FS_bundle = FS_best_bundle(&gain);
  if (FS_bundle < 0 || FS_n_live == 0 || !is_confident) return;
  const FS_real risk = loss * (1 - (FS_real)FS_n_steps / FS_N_BUNDLES) / FS_bundle_costs[FS_bundle];
  if (risk * FS_MATH(pow)(gain, FS_GAIN_POWER) < FS_THRESHOLD) FS_bundle = -1;
}

/* `readings` has one for each of the bundle's sensors or, if it is NULL, `sample` for every one. */
static void FS_take_step(const float* readings, const FS_real* sample) {
  const int first = FS_bundle_starts[FS_bundle];
  for (int i = first; i < FS_bundle_starts[FS_bundle + 1]; ++i) {
    FS_observe(FS_bundled[i], readings ? (FS_real)readings[i - first] : sample[FS_bundled[i]]);
  }
  FS_is_read[FS_bundle] = 1;
  FS_cost += FS_bundle_costs[FS_bundle];
  ++FS_n_steps;
  if (FS_n_live > 0) FS_answer_so_far();
  FS_choose();
}

void FS_start(void) {
  FS_start_policy();
  for (int k = 0; k < FS_N_OUTPUTS; ++k) {
#if FS_HAS_TARGETS
    FS_values[k] = FS_target_means[k];
    FS_spreads[k] = FS_target_units[k];
#else
    FS_values[k] = FS_by_gaussians[k];
#endif
  }
  FS_choose();
}

int FS_next(int* measurements, float* exposure) {
  if (exposure) *exposure = 0;
  if (FS_bundle < 0) return 0;
  const int first = FS_bundle_starts[FS_bundle];
  const int size = FS_bundle_starts[FS_bundle + 1] - first;
  for (int i = 0; i < size; ++i) measurements[i] = FS_bundled[first + i];
  return size;
}

void FS_update(const float* readings) {
  if (FS_bundle >= 0) FS_take_step(readings, 0);
}

int FS_result(float* outputs) {
  int label = 0;
  for (int k = 0; k < FS_N_OUTPUTS; ++k) {
    outputs[k] = (float)FS_values[k];
    if (!FS_HAS_TARGETS && outputs[k] > outputs[label]) label = k;
  }
  return FS_bundle < 0 && FS_is_sure ? label : -1;
}

static int FS_answer(FS_real* readings, float* outputs, float* deviations, int* familiar) {
  int n_dead = 0, n_believed = 0;
  for (int j = 0; j < FS_N_READINGS; ++j) {
    n_dead += isnan(readings[j]) != 0;
    if (FS_is_impossible(j, readings[j])) readings[j] = (FS_real)NAN;
    n_believed += !isnan(readings[j]);
  }
  *familiar = n_believed > 0;
  if (2 * n_dead <= FS_N_READINGS) FS_screen(readings, familiar);
  for (FS_start(); FS_bundle >= 0;) FS_take_step(0, readings);
  for (int k = 0; FS_HAS_TARGETS && deviations && k < FS_N_OUTPUTS; ++k) {
    deviations[k] = (float)FS_spreads[k];
  }
  return FS_result(outputs) >= 0;
}
