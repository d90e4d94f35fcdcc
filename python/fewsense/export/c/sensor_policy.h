/* Which sensors a cascade reads next. Its readings are NaN until they are read. */
static int FS_n_steps, FS_n_live;
static FS_real FS_cost;

static FS_real FS_floored_log(FS_real probability) {
  return FS_MATH(log)(FS_MATH(fmax)(probability, (FS_real)1e-6));
}

static const float* FS_covariance_row(int label, int sensor) {
  return FS_covariances +
         ((long)(label % FS_N_COVARIANCES) * FS_N_READINGS + sensor) * FS_N_READINGS;
}

static int FS_n_conditioned(void) { return FS_n_live < FS_DEPTH ? FS_n_live : FS_DEPTH; }

/* Each class is a tempered Student's t, and is dropped for good once it is very unlikely. */
static void FS_weigh_classes(void) {
  for (int c = 0; c < FS_N_CLASSES; ++c) {
    const FS_real misfit = FS_log_spreads[c] + (FS_real)(8 + FS_n_conditioned()) / 2 *
                                                   FS_MATH(log1p)(FS_distances[c] / 8);
    FS_by_gaussians[c] =
        FS_by_gaussians[c] == 0 ? (FS_real)-1e30 : FS_class_log_priors[c] - (FS_real)0.7 * misfit;
  }
  FS_softmax(FS_by_gaussians, FS_N_CLASSES);
  for (int c = 0; c < FS_N_CLASSES; ++c) {
    if (FS_by_gaussians[c] < (FS_real)1e-6) FS_by_gaussians[c] = 0;
  }
}

static void FS_weigh_latents(void) {
  FS_real total = 0;
  FS_fill(FS_by_latents, FS_N_CLASSES, 0);
  for (int k = 0; k < FS_N_LATENTS; ++k) total += FS_latent_weights[k];
  for (int k = 0; k < FS_N_LATENTS; ++k) {
    FS_by_latents[FS_latent_labels[k]] += FS_latent_weights[k] /= total;
  }
}

static void FS_start_policy(void) {
  FS_cost = 0;
  FS_n_steps = FS_n_live = 0;
  for (int b = 0; b < FS_N_BUNDLES; ++b) FS_is_read[b] = 0;
  FS_fill(FS_run_readings, FS_N_READINGS, (FS_real)NAN);
  for (int c = 0; c < FS_N_CLASSES; ++c) {
    FS_distances[c] = FS_log_spreads[c] = 0;
    FS_by_gaussians[c] = 1;
    for (int j = 0; j < FS_N_READINGS; ++j) {
      const long at = (long)c * FS_N_READINGS + j;
      FS_means[at] = FS_class_means[at];
      FS_variances[at] = FS_MATH(fmax)((FS_real)FS_covariance_row(c, j)[j], (FS_real)1e-6);
    }
  }
  for (int k = 0; k < FS_N_LATENTS; ++k) FS_latent_weights[k] = FS_latent_priors[k];
  FS_weigh_classes();
  FS_weigh_latents();
}

/* One more column of the class's Cholesky factor. */
static void FS_condition(int c, int sensor) {
  FS_real* const means = FS_means + (long)c * FS_N_READINGS;
  FS_real* const variances = FS_variances + (long)c * FS_N_READINGS;
  FS_real* const factors = FS_factors + (long)c * FS_N_FACTOR_ROWS * FS_N_READINGS;
  const FS_real spread = FS_MATH(sqrt)(variances[sensor]);
  const FS_real surprise = (FS_standard[sensor] - means[sensor]) / spread;
  for (int j = 0; j < FS_N_READINGS; ++j) {
    FS_real factor = (FS_real)FS_covariance_row(c, sensor)[j];
    for (long i = 0; i < FS_n_live; ++i) {
      factor -= factors[i * FS_N_READINGS + sensor] * factors[i * FS_N_READINGS + j];
    }
    factors[(long)FS_n_live * FS_N_READINGS + j] = factor /= spread;
    means[j] += surprise * factor;
    variances[j] = FS_MATH(fmax)(variances[j] - factor * factor, (FS_real)1e-6);
  }
  FS_distances[c] += surprise * surprise;
  FS_log_spreads[c] += FS_MATH(log)(spread);
}

static void FS_observe(int sensor, FS_real reading) {
  if (!isfinite(reading) || FS_is_impossible(sensor, reading)) return;
  FS_run_readings[sensor] = reading;
  FS_standard[sensor] =
      FS_MATH(fmax)(-1000000, FS_MATH(fmin)(1000000, FS_standardised(sensor, reading)));
  for (int c = 0; FS_n_live < FS_DEPTH && c < FS_N_CLASSES; ++c) {
    if (FS_by_gaussians[c] > 0) FS_condition(c, sensor);
  }
  if (FS_n_live < FS_LATENT_DEPTH) {
    long level = 0;
    for (int i = 0; i < FS_N_LEVELS - 1; ++i)
      level += reading > FS_cuts[sensor * (FS_N_LEVELS - 1) + i];
    for (long k = 0; k < FS_N_LATENTS; ++k) {
      FS_latent_weights[k] *= FS_levels[(k * FS_N_LEVELS + level) * FS_N_READINGS + sensor];
    }
    FS_weigh_latents();
  }
  if (FS_n_live++ < FS_DEPTH) FS_weigh_classes();
}

/* The variance of a reading between the classes, over that within them. */
static FS_real FS_gaussian_ratio(int sensor) {
  FS_real total = 0, mean = 0, square = 0, within = 0, precision = 0;
  for (long c = 0; c < FS_N_CLASSES; ++c) {
    const FS_real weight = FS_by_gaussians[c] > 0 ? FS_pooled[c] + (FS_real)1e-30 : 0;
    const FS_real own = FS_means[c * FS_N_READINGS + sensor];
    total += weight;
    mean += weight * own;
    square += weight * own * own;
    within += weight * FS_variances[c * FS_N_READINGS + sensor];
    precision += weight / FS_variances[c * FS_N_READINGS + sensor];
  }
  const FS_real unevenness = within / total * precision / total - 1;
  return FS_MATH(fmax)(square - mean / total * mean, 0) / within +
         (FS_real)0.1 * FS_MATH(fmin)(FS_MATH(fmax)(unevenness, 0), 1);
}

/* The mutual information between a reading's level and the class. */
static FS_real FS_latent_nats(int sensor) {
  FS_real nats = 0;
  for (int level = 0; level < FS_N_LEVELS; ++level) {
    FS_real total = 0, mixed = 0;
    for (long k = 0; k < FS_N_LATENTS;) {
      const int c = FS_latent_labels[k];
      FS_real weight = 0, sum = 0;
      for (; k < FS_N_LATENTS && FS_latent_labels[k] == c; ++k) {
        if (!(FS_latent_weights[k] * FS_pooled[c] > (FS_real)1e-4 * FS_by_latents[c])) continue;
        weight += FS_latent_weights[k];
        sum += FS_latent_weights[k] * FS_levels[(k * FS_N_LEVELS + level) * FS_N_READINGS + sensor];
      }
      if (weight == 0) continue;
      const FS_real probability = sum / weight / 255;
      total += FS_pooled[c];
      mixed += FS_pooled[c] * probability;
      nats += FS_pooled[c] * probability * FS_MATH(log)(probability);
    }
    if (total > 0) nats -= mixed * FS_MATH(log)(mixed / total);
  }
  return FS_MATH(fmax)(nats, 0);
}

/* The unread bundle that tells most for its cost, or -1 if none is within the cap. */
static int FS_best_bundle(FS_real* best_gain) {
  const FS_real share = FS_n_live < FS_LATENT_DEPTH ? FS_LATENT_SHARE : 0;
  int best = -1;
  for (int c = 0; c < FS_N_CLASSES; ++c) {
    FS_pooled[c] = share == 0 ? FS_by_gaussians[c]
                              : (1 - share) * FS_floored_log(FS_by_gaussians[c]) +
                                    share * FS_floored_log(FS_by_latents[c]);
  }
  if (share > 0) FS_softmax(FS_pooled, FS_N_CLASSES);
  for (int b = 0; b < FS_N_BUNDLES; ++b) {
    FS_real ratio = (FS_real)1e-9;
    if (FS_is_read[b] || FS_cost + FS_bundle_costs[b] > FS_MAX_COST) continue;
    for (int i = FS_bundle_starts[b]; i < FS_bundle_starts[b + 1]; ++i) {
      const FS_real own = (1 - share) * FS_MATH(log1p)(FS_gaussian_ratio(FS_bundled[i]));
      ratio += FS_MATH(expm1)(own + (share > 0 ? 2 * share * FS_latent_nats(FS_bundled[i]) : 0));
    }
    const FS_real gain = FS_MATH(log1p)(ratio) / 2;
    if (best >= 0 && !(gain / FS_bundle_costs[b] > *best_gain / FS_bundle_costs[best])) continue;
    best = b;
    *best_gain = gain;
  }
  return best;
}
