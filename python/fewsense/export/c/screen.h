typedef struct {
  int n_dead, n_live_inputs;
  /* The squared Mahalanobis distance, and what Gaussian inputs pass about once in 10,000. */
  FS_real distance, usual;
} FS_sample;

/* The one input that contradicts the others, or -1. Sets the sample's distance. */
static int FS_odd_one_out(const FS_real* inputs, FS_sample* sample) {
  FS_real first = 0;
  FS_real second = 0;
  int odd = 0;
  sample->distance = 0;
  for (int a = 0; FS_HAS_IMPUTER && a < FS_N_INPUTS; ++a) {
    const FS_real* precision = FS_precision + a * FS_N_INPUTS;
    FS_real pull = 0;
    for (int b = 0; b < FS_N_INPUTS; ++b) pull += precision[b] * (inputs[b] - FS_input_mean[b]);
    sample->distance += pull * (inputs[a] - FS_input_mean[a]);
    const FS_real alone = pull * pull / precision[a];
    second = FS_MATH(fmax)(second, FS_MATH(fmin)(first, alone));
    if (alone > first) odd = a;
    first = FS_MATH(fmax)(first, alone);
  }
  const FS_real rest = sample->distance - first;
  if (FS_IS_REDUCED || sample->n_live_inputs < 3 || !(first - second > rest / 2 + 10)) return -1;
  const FS_real widening = FS_MATH(fmax)(1, rest / (FS_real)(sample->n_live_inputs - 1));
  return first / widening > FS_contradiction[odd] * FS_contradiction[odd] ? odd : -1;
}

/* Sets to NaN the readings that cannot be believed, and readies the completions of the dead ones.
 */
static FS_sample FS_screen(FS_real* readings, int* familiar) {
  FS_sample sample;
  for (int j = 0; j < FS_N_READINGS; ++j) {
    if (FS_is_impossible(j, readings[j])) readings[j] = (FS_real)NAN;
  }
#if FS_HAS_COUNT_LIMITS
  FS_screen_counts(readings);
#endif
  for (;;) {
    FS_transform(readings, FS_given);
    sample.n_dead = FS_prepare(FS_given);
    sample.n_live_inputs = FS_N_INPUTS - (FS_IS_REDUCED ? 0 : sample.n_dead);
    sample.usual =
        (FS_real)sample.n_live_inputs + FS_MATH(sqrt)(20 * (FS_real)sample.n_live_inputs) + 10;
    FS_complete(FS_given, sample.n_dead, FS_noise, 0, FS_inputs);
    const int odd = FS_odd_one_out(FS_inputs, &sample);
    if (odd < 0 || isnan(readings[odd])) break;
    readings[odd] = (FS_real)NAN;
  }
  *familiar =
      sample.n_dead < FS_N_READINGS && !(sample.distance > FS_FAMILIAR_RATIO * sample.usual);
  return sample;
}

/* Sets FS_scores from one of the sample's completions, of which it has FS_N_DRAWS. */
#define FS_N_DRAWS(sample) ((sample).n_dead > 0 ? FS_N_COMPLETIONS : 1)
static void FS_run_draw(const FS_sample* sample, int draw) {
  FS_complete(FS_given, sample->n_dead, FS_noise + draw / 2 * FS_N_NOISES, draw % 2 ? -1 : 1,
              FS_inputs);
  FS_evidence[0] = 1;
  FS_run_models(FS_inputs, FS_scores);
}
