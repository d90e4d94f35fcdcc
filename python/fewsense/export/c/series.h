static struct {
  /* The latest reading as it came, and how often it has repeated while others changed. */
  FS_real latest;
  long repeats;
  /* The latest live anomaly, and each average's weighted sum and weight. */
  double time;
  FS_real anomaly, sums[FS_N_AVERAGES + 1], weights[FS_N_AVERAGES + 1];
} FS_past[FS_N_READINGS];
static double FS_clock = INFINITY;

void FS_reset(void) { FS_clock = INFINITY; }

static void FS_forget(void) {
  for (int j = 0; j < FS_N_READINGS; ++j) {
    FS_past[j].latest = (FS_real)NAN;
    FS_past[j].time = NAN;
    FS_fill(FS_past[j].sums, FS_N_AVERAGES, 0);
    FS_fill(FS_past[j].weights, FS_N_AVERAGES, 0);
  }
}

static void FS_kill_stuck(FS_real* readings) {
  int any_changed = 0;
  for (int j = 0; j < FS_N_READINGS; ++j)
    any_changed |= readings[j] < FS_past[j].latest || readings[j] > FS_past[j].latest;
  for (int j = 0; j < FS_N_READINGS; ++j) {
    FS_past[j].repeats = readings[j] == FS_past[j].latest ? FS_past[j].repeats + any_changed : 0;
    FS_past[j].latest = readings[j];
    if (FS_longest_run[j] > 0 && FS_past[j].repeats >= FS_longest_run[j])
      readings[j] = (FS_real)NAN;
  }
}

/* `inputs` begin with the anomalies, and receive their averages. */
static void FS_remember(double time, FS_real* inputs) {
  for (int j = 0; j < FS_N_READINGS; ++j) {
    const double elapsed = time - FS_past[j].time;
    const FS_real before = FS_past[j].anomaly;
    const int is_live = !isnan(inputs[j]);
    for (int k = 0; k < FS_N_AVERAGES; ++k) {
      FS_real* const sum = FS_past[j].sums + k;
      FS_real* const weight = FS_past[j].weights + k;
      const FS_real a = (FS_real)elapsed / FS_time_constants[k];
      if (is_live && a > 0) {
        const FS_real fresh = -FS_MATH(expm1)(-a);
        *sum *= 1 - fresh;
        *weight *= 1 - fresh;
        if (elapsed <= FS_LONGEST_STEP) {
          *sum += fresh * before + (1 - fresh / a) * (inputs[j] - before);
          *weight += fresh;
        }
      }
      const int is_known = *weight >= FS_least_weights[k] && (is_live || 4 * a <= 1);
      inputs[(k + 1) * FS_N_READINGS + j] = is_known ? *sum / *weight : (FS_real)NAN;
    }
    if (!is_live) continue;
    FS_past[j].time = time;
    FS_past[j].anomaly = inputs[j];
  }
}

int FS_decode_at(double time, const float* readings, float* outputs, float* deviations) {
  const int n_sensed = FS_N_READINGS * (1 + FS_N_AVERAGES);
  int familiar = 1;
  if (!isfinite(time)) return FS_decode_fully(readings, outputs, deviations, 0, 0);
  if (time < FS_clock) FS_forget();
  FS_clock = time;
  for (int j = 0; j < FS_N_READINGS; ++j)
    FS_screened[j] = isinf(readings[j]) ? (FS_real)NAN : (FS_real)readings[j];
  FS_kill_stuck(FS_screened);
  if (!FS_trusts(time) || !FS_trusts(time + FS_HORIZON)) {
    FS_answer(FS_screened, outputs, deviations, &familiar);
    return 0;
  }
  FS_screen(FS_screened, &familiar);
  FS_set_features(time);
  FS_fill(FS_series_inputs, FS_N_READINGS, 0);
  FS_ADD_PRODUCT(FS_features, FS_N_FEATURES, FS_usual_readings, FS_N_READINGS, FS_series_inputs)
  for (int j = 0; j < FS_N_READINGS; ++j)
    FS_series_inputs[j] = FS_screened[j] - FS_series_inputs[j];
  FS_remember(time, FS_series_inputs);
  FS_set_features(time + FS_HORIZON);
  FS_fill(FS_amounts, FS_N_CALENDAR_MODES, 0);
  FS_ADD_PRODUCT(FS_features, FS_N_FEATURES, FS_mode_amounts, FS_N_CALENDAR_MODES, FS_amounts)
  for (int k = n_sensed; k < FS_timed_N_READINGS; ++k)
    FS_series_inputs[k] = FS_amounts[k - n_sensed];
  FS_timed_answer(FS_series_inputs, outputs, deviations, &familiar);
  for (int m = 0; m < FS_N_CALENDAR_MODES; ++m) {
    for (int k = 0; k < FS_N_OUTPUTS; ++k)
      outputs[k] += (float)FS_amounts[m] * FS_mode_patterns[(long)m * FS_N_OUTPUTS + k];
  }
  return 0;
}
