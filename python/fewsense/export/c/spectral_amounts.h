/* The unknowns are the amounts, and then the effects, whose rows of FS_response follow the amounts.
 */
#define FS_N_EFFECTS (FS_SIZE - FS_N_COMPONENTS)

static void FS_fill_response(void) {
  for (int cell = 0; cell < FS_N_COMPONENTS * FS_N_READINGS; ++cell)
    FS_response[cell] = FS_light[cell];
  for (int cell = 0; cell < FS_N_EFFECTS * FS_N_READINGS; ++cell) {
    FS_real sum = 0;
    for (int k = 0; k <= FS_N_COMPONENTS; ++k) {
      sum += (k < FS_N_COMPONENTS ? FS_unknowns[k] : 1) *
             FS_effects[k * FS_N_EFFECTS * FS_N_READINGS + cell];
    }
    FS_response[FS_N_COMPONENTS * FS_N_READINGS + cell] = sum;
  }
}

static FS_real FS_mean_count(int reading, const FS_real* unknowns) {
  FS_real mean = FS_dark[reading] + FS_LEAST_COUNT;
  for (int k = 0; k < FS_SIZE; ++k) mean += unknowns[k] * FS_response[k * FS_N_READINGS + reading];
  return mean;
}

/* The information from FS_curvatures, and below it the products with FS_changes. */
static void FS_fill_table(void) {
  for (int k = 0; k <= FS_SIZE; ++k) {
    for (int l = 0; l <= k; ++l) {
      FS_real sum = k == l && k >= FS_N_COMPONENTS;
      for (int i = 0; l < FS_SIZE && i < FS_N_READINGS; ++i) {
        sum +=
            FS_response[l * FS_N_READINGS + i] *
            (k < FS_SIZE ? FS_curvatures[i] * FS_response[k * FS_N_READINGS + i] : FS_changes[i]);
      }
      FS_AT(k, l) = sum;
    }
  }
}

static void FS_start_amounts(FS_real n_photons) {
  for (int k = 0; k < FS_SIZE; ++k) FS_unknowns[k] = 0, FS_free[k] = 1;
  for (int k = 0; k < FS_N_COMPONENTS; ++k) {
    FS_real estimate = 0, yield = FS_LEAST_COUNT;
    for (int i = 0; i < FS_N_READINGS; ++i) {
      estimate += (FS_seen[i] - FS_dark[i]) * FS_estimator[k * FS_N_READINGS + i];
      yield += FS_MATH(fabs)(FS_light[k * FS_N_READINGS + i]);
    }
    FS_free[k] = estimate > 0;
    FS_unknowns[k] = FS_smaller(n_photons / yield,
                                FS_larger(estimate, n_photons / yield / (50 * FS_N_COMPONENTS)));
  }
  FS_fill_response();
  for (int i = 0; i < FS_N_READINGS; ++i) {
    const FS_real least = (FS_real)(FS_N_EFFECTS > 0 ? 0.5 : 1e-6) * FS_seen[i] + FS_LEAST_COUNT;
    FS_means[i] = FS_larger(FS_mean_count(i, FS_unknowns), least);
  }
}

/* The peak of the likelihood's quadratic model over amounts that are not negative. */
static const FS_real* FS_find_peak(void) {
  const FS_real slight = sizeof(FS_real) > 4 ? (FS_real)1e-9 : (FS_real)1e-5;
  FS_real* const peak = &FS_AT(FS_SIZE, 0);
  for (int i = 0; i < FS_N_READINGS; ++i) {
    const FS_real ratio = FS_seen[i] / FS_means[i];
    FS_curvatures[i] =
        FS_weights[i] * FS_larger(ratio / FS_means[i], FS_smaller(1 / FS_means[i], 1) / 1000);
    FS_changes[i] = FS_curvatures[i] * (FS_means[i] - FS_dark[i]) + FS_weights[i] * (ratio - 1);
  }
  FS_fill_table();
  for (int k = 0; k < FS_SIZE; ++k) {
    peak[k] += slight * FS_AT(k, k) * FS_unknowns[k];
    FS_AT(k, k) += slight * FS_AT(k, k) + (FS_real)1e-30;
  }
  for (int k = 0; k < FS_SIZE; ++k) {
    if (FS_free[k]) FS_sweep(k);
  }
  for (int k = 0, n_pivots = 0; k < FS_N_COMPONENTS && n_pivots < 20 * FS_SIZE; ++k) {
    if (!((FS_free[k] ? -peak[k] : peak[k]) > 0)) continue;
    FS_sweep(k);
    FS_free[k] = !FS_free[k];
    ++n_pivots;
    k = -1;
  }
  for (int k = 0; k < FS_N_COMPONENTS; ++k) peak[k] = FS_free[k] ? FS_larger(peak[k], 0) : 0;
  return peak;
}

/* Newton's method, in steps that lower no mean of a positive count by more than 0.68 of itself. */
static void FS_maximise(FS_real n_photons) {
  FS_start_amounts(n_photons);
  for (int step = 0; step < 100; ++step) {
    FS_real fall = (FS_real)0.68, gain = 0;
    if (step <= 4) FS_fill_response();
    const FS_real* const peak = FS_find_peak();
    for (int i = 0; i < FS_N_READINGS; ++i) {
      FS_changes[i] = FS_mean_count(i, peak) - FS_means[i];
      if (FS_seen[i] > 0) fall = FS_larger(fall, -FS_changes[i] / FS_means[i]);
      gain += FS_curvatures[i] * FS_changes[i] * FS_changes[i];
    }
    const FS_real length = (FS_real)0.68 / fall;
    for (int k = 0; k < FS_SIZE; ++k) FS_unknowns[k] += length * (peak[k] - FS_unknowns[k]);
    for (int i = 0; i < FS_N_READINGS; ++i) {
      FS_means[i] = FS_larger(FS_means[i] + length * FS_changes[i], FS_LEAST_COUNT);
    }
    if (!(gain > FS_smaller(n_photons, 1) / 100000)) return;
  }
}

static int FS_answer(FS_real* readings, float* outputs, float* deviations, int* familiar) {
  const FS_real n_photons = FS_find_counts(readings);
  int n_free = FS_weigh(1, 0);
  FS_real strict = 0;
  FS_maximise(n_photons);
  for (int k = FS_N_COMPONENTS; k < FS_SIZE; ++k) strict += FS_unknowns[k] * FS_unknowns[k];
  FS_real tolerant = strict / 9;
  for (int i = 0; i < FS_N_READINGS; ++i) {
    const FS_real deviance = FS_deviance(FS_seen[i], FS_means[i]);
    strict += FS_weights[i] * deviance;
    tolerant +=
        FS_smaller(FS_weights[i], 1 / (1 + FS_TOLERANCE * FS_TOLERANCE * FS_means[i])) * deviance;
    FS_curvatures[i] =
        FS_weights[i] / FS_larger(FS_means[i], (FS_real)FS_N_COMPONENTS / FS_N_READINGS);
  }
  for (int k = 0; k < FS_N_COMPONENTS; ++k) n_free -= FS_unknowns[k] > 0;
  for (int k = 0; k < FS_N_OUTPUTS; ++k) outputs[k] = (float)FS_unknowns[k];
  *familiar = n_photons > 0 && FS_is_chance(tolerant, n_free);
  if (!deviations) return *familiar;

  const FS_real inflation =
      FS_IS_POISSON ? 1 : FS_larger(1, strict / (FS_larger((FS_real)n_free, 0) + 2));
  FS_fill_table();
  for (int k = 0; k < FS_SIZE; ++k) FS_AT(k, k) += FS_AT(k, k) * (FS_real)1e-12 + (FS_real)1e-30;
  for (int k = 0; k < FS_SIZE; ++k) FS_sweep(k);
  for (int k = 0; k < FS_N_OUTPUTS; ++k) {
    const FS_real spread =
        FS_MATH(hypot)(FS_BRIGHTNESS_CV * FS_unknowns[k], FS_extra_deviations[k]);
    deviations[k] = (float)FS_MATH(sqrt)(inflation * FS_MATH(fabs)(FS_AT(k, k)) + spread * spread);
  }
  return *familiar;
}
