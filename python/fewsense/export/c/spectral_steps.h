/* A term is a kind of brightness with a reference. The last class, FS_N_OUTPUTS, is the strangers.
 */
#define FS_N_MASKS (FS_N_READINGS / FS_N_DETECTORS)
static struct {
  FS_real stranger_odds, cost, exposure, step_cost;
  int lacks_light, shown, mask, n_steps, is_over;
} FS_run;

static FS_real FS_greatest(const FS_real* values, int size) {
  FS_real greatest = values[0];
  for (int k = 1; k < size; ++k) greatest = FS_larger(greatest, values[k]);
  return greatest;
}

static FS_real FS_doubt(void) {
  return FS_run.lacks_light
             ? 1
             : 1 - FS_greatest(FS_chances, FS_N_OUTPUTS) / (1 + FS_run.stranger_odds);
}

static int FS_seems_known(void) {
  return !FS_run.lacks_light &&
         FS_run.stranger_odds < (FS_CLOSED_SET ? (FS_real)INFINITY : FS_PRIOR_ODDS);
}

/* Turns the classes' probabilities into their weights in the choice of a mask. */
static void FS_emphasise(void) {
  FS_real others = 0;
  int leader = 0;
  for (int c = 0; c <= FS_N_OUTPUTS; ++c) {
    FS_class_weights[c] *= FS_emphasis[c];
    if (FS_class_weights[c] > FS_class_weights[leader]) leader = c;
  }
  for (int c = 0; c <= FS_N_OUTPUTS; ++c) others += c == leader ? 0 : FS_class_weights[c];
  FS_class_weights[leader] = FS_smaller(FS_class_weights[leader], 9 * others + (FS_real)1e-36);
  others += FS_class_weights[leader];
  for (int c = 0; c <= FS_N_OUTPUTS; ++c) FS_class_weights[c] /= others;
}

static void FS_summarise(void) {
  const FS_real top = FS_greatest(FS_log_weights, FS_N_TERMS), even = (FS_real)1 / FS_N_OUTPUTS;
  FS_real known = 0, brightness = 0;
  for (int c = 0; c <= FS_N_OUTPUTS; ++c) FS_class_weights[c] = (FS_real)1e-36;
  for (int k = 0; k < FS_N_REFERENCES; ++k) FS_amounts[k] = 0;
  for (int term = 0; term < FS_N_TERMS; ++term) {
    const FS_real weight = FS_MATH(exp)(FS_log_weights[term] - top);
    FS_class_weights[FS_labels[term % FS_N_REFERENCES]] += weight;
    FS_amounts[term % FS_N_REFERENCES] += weight * FS_shapes[term] / FS_decays[term];
  }
  for (int k = 0; k < FS_N_REFERENCES; ++k) {
    brightness += FS_amounts[k];
    FS_amounts[k] /= FS_class_weights[FS_labels[k]];
  }
  for (int c = 0; c < FS_N_OUTPUTS; ++c) known += FS_class_weights[c];
  brightness /= known + FS_class_weights[FS_N_OUTPUTS];
  FS_run.stranger_odds = FS_class_weights[FS_N_OUTPUTS] / known;
  const int is_refused = FS_run.stranger_odds >= (FS_CLOSED_SET ? 1000000 : 14) * FS_PRIOR_ODDS ||
                         !(brightness >= FS_LEAST_BRIGHTNESS && brightness <= 100);
  if (is_refused) FS_run.stranger_odds = (FS_real)INFINITY;
  for (int c = 0; c < FS_N_OUTPUTS; ++c) {
    FS_chances[c] = even + (is_refused ? (FS_real)1e-5 : 1) * (FS_class_weights[c] / known - even);
  }
  FS_emphasise();
}

/* The rate of information about the class, in nats for unit exposure. */
static FS_real FS_information(int mask) {
  FS_real information = 0;
  for (int reading = mask; reading < FS_N_READINGS; reading += FS_N_MASKS) {
    FS_real rate = 0, mixed = 0, total = 0;
    for (int k = 0; k < FS_N_REFERENCES; ++k) {
      const FS_real weight = FS_class_weights[FS_labels[k]];
      if (weight < (FS_real)0.01 / FS_N_OUTPUTS) continue;
      if (FS_amounts[k] > (FS_real)1e-3)
        rate += FS_amounts[k] * FS_rates[k * FS_N_READINGS + reading];
      if (k + 1 < FS_N_REFERENCES && FS_labels[k + 1] == FS_labels[k]) continue;
      rate = (rate + FS_DARK) / FS_UNIT + (FS_real)1e-12;
      total += weight;
      mixed += weight * rate;
      information += weight * rate * FS_MATH(log)(rate);
      rate = 0;
    }
    information -= mixed * FS_MATH(log)(mixed / total);
  }
  return FS_UNIT * information;
}

static void FS_choose(void) {
  FS_real most = 0;
  FS_run.is_over = 1;
  if (FS_doubt() <= FS_DOUBT || isinf(FS_run.stranger_odds) || FS_run.n_steps >= 2000) return;
  for (int mask = 0; mask < FS_N_MASKS; ++mask) {
    const FS_real information = FS_information(mask);
    if (information > most) most = information, FS_run.mask = mask;
  }
  const FS_real pace = most / (1 - FS_greatest(FS_class_weights, FS_N_OUTPUTS + 1));
  if (!(pace > FS_larger(FS_LEAST_PACE, (FS_real)3e-6 * FS_UNIT) && isfinite(pace))) return;
  const FS_real exposure = FS_larger(FS_larger(FS_MIN_EXPOSURE, 1 / (10 * pace)),
                                     FS_MATH(sqrt)(2 * FS_SWITCH_COST / pace));
  const FS_real left = FS_MAX_COST - FS_run.cost,
                least = FS_larger(FS_MIN_EXPOSURE, exposure / 1000);
  const int stays = FS_run.shown >= 0 &&
                    (left - FS_SWITCH_COST < least ||
                     FS_information(FS_run.shown) * (exposure + FS_SWITCH_COST) >= most * exposure);
  const FS_real overhead = stays ? 0 : FS_SWITCH_COST;
  if (left - overhead < least) return;
  if (stays) FS_run.mask = FS_run.shown;
  FS_run.exposure = FS_smaller(exposure, left - overhead);
  FS_run.step_cost = FS_run.exposure + overhead;
  FS_run.is_over = 0;
}

static void FS_update_term(int term, FS_real light, FS_real dark, FS_real count) {
  const FS_real shape = FS_shapes[term], rate = FS_decays[term], decay = rate + light;
  FS_real share = 1, peak = (shape + count) / decay;
  if (count == 0) {
    FS_log_weights[term] -= shape * FS_MATH(log1p)(light / rate);
  } else if (FS_SPREAD == 0) {
    FS_log_weights[term] += shape * FS_MATH(log)(rate) - FS_MATH(lgamma)(shape) +
                            FS_integrate(shape, rate, &count, &light, &dark, 1, &peak);
    share = peak * light / (peak * light + dark);
  } else {
    for (int step = 0; step < 3; ++step) {
      share = peak * light / (peak * light + dark);
      peak = (shape + share * count) / decay;
    }
    FS_log_weights[term] += shape * (FS_MATH(log)(peak * rate / shape) + 1) - peak * decay +
                            count * FS_MATH(log)(peak * light + dark) -
                            FS_MATH(log1p)(share * share * count / shape) / 2;
  }
  FS_shapes[term] = shape + share * share * count;
  FS_decays[term] = FS_shapes[term] / peak;
}

static void FS_take(const FS_real* readings) {
  for (int detector = 0; detector < FS_N_DETECTORS; ++detector) {
    const FS_real count = FS_photons(readings[detector], FS_run.exposure);
    if (!(count <= 100 * (FS_run.exposure * FS_UNIT + 1))) continue;
    const FS_real weight = FS_weight(count, FS_run.exposure, FS_SPREAD * FS_SPREAD);
    const FS_real exposure = weight * FS_run.exposure;
    if (count > 0) FS_run.lacks_light = 0;
    for (int term = 0; term < FS_N_TERMS; ++term) {
      const int k = term % FS_N_REFERENCES;
      if (FS_labels[k] == FS_N_OUTPUTS) { /* A stranger's rates are a guess. */
        FS_decays[term] *= FS_smaller(1, 30 / FS_shapes[term]);
        FS_shapes[term] = FS_smaller(FS_shapes[term], 30);
        FS_log_weights[term] -= weight * count / 200;
      }
      const FS_real rate = FS_rates[k * FS_N_READINGS + detector * FS_N_MASKS + FS_run.mask];
      FS_update_term(term, exposure * rate + FS_LEAST_COUNT, exposure * FS_DARK, weight * count);
    }
  }
  FS_run.shown = FS_run.mask;
  FS_run.cost += FS_run.step_cost;
  ++FS_run.n_steps;
  FS_summarise();
  FS_choose();
}

void FS_start(void) {
  for (int term = 0; term < FS_N_TERMS; ++term) {
    const int kind = term / FS_N_REFERENCES;
    FS_log_weights[term] = FS_kind_log_weights[kind] + FS_log_shares[term % FS_N_REFERENCES];
    FS_shapes[term] = FS_kind_shapes[kind];
    FS_decays[term] = FS_kind_rates[kind];
  }
  FS_run.lacks_light = !FS_HAS_DARK_REFERENCE;
  FS_run.shown = -1;
  FS_run.n_steps = 0;
  FS_run.cost = 0;
  FS_summarise();
  FS_choose();
}

int FS_next(int* measurements, float* exposure) {
  if (FS_run.is_over) return 0;
  measurements[0] = FS_run.mask;
  if (exposure) *exposure = (float)FS_run.exposure;
  return FS_N_DETECTORS;
}

void FS_update(const float* readings) {
  const FS_real counts[2] = {readings[0], readings[FS_N_DETECTORS - 1]};
  if (!FS_run.is_over) FS_take(counts);
}

int FS_result(float* outputs) {
  const int may_guess = FS_CLOSED_SET ? !FS_run.lacks_light : FS_seems_known();
  int label = 0;
  for (int c = 0; c < FS_N_OUTPUTS; ++c) {
    if (outputs) outputs[c] = (float)FS_chances[c];
    if (FS_chances[c] > FS_chances[label]) label = c;
  }
  return FS_run.is_over && (FS_doubt() <= FS_DOUBT || (FS_ALWAYS_ANSWERS && may_guess)) ? label
                                                                                        : -1;
}

/* A run without noise, on a count rate for each mask. */
static int FS_answer(FS_real* rates, float* outputs, float* deviations, int* familiar) {
  (void)deviations;
  for (int i = 0; i < FS_N_READINGS; ++i) {
    if (rates[i] < 0 || rates[i] > 100 * FS_UNIT) rates[i] = (FS_real)NAN;
  }
  for (FS_start(); !FS_run.is_over;) {
    FS_real counts[FS_N_DETECTORS];
    for (int detector = 0; detector < FS_N_DETECTORS; ++detector) {
      const FS_real rate = rates[detector * FS_N_MASKS + FS_run.mask] + FS_DARK;
      counts[detector] = FS_run.exposure * rate / (1 + rate * FS_DEAD_TIME);
    }
    FS_take(counts);
  }
  *familiar = FS_seems_known();
  return FS_result(outputs) >= 0;
}
