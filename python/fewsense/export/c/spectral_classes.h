static int FS_answer(FS_real* readings, float* outputs, float* deviations, int* familiar) {
  const FS_real n_photons = FS_find_counts(readings);
  const FS_real even = (FS_real)1 / FS_N_OUTPUTS;
  FS_real sum = 0, light = 0;
  int best = 0, label = 0;
  (void)deviations;
  FS_score_terms();
  for (int term = 0; term < FS_N_TERMS; ++term)
    best = FS_terms[term] > FS_terms[best] ? term : best;
  for (int k = 0; k < FS_N_OUTPUTS; ++k) FS_chances[k] = 0;
  for (int term = 0; term < FS_N_TERMS; ++term) {
    const FS_real chance = FS_MATH(exp)(FS_terms[term] - FS_terms[best]);
    FS_chances[FS_labels[term % FS_N_REFERENCES]] += chance;
    sum += chance;
  }
  for (int k = 0; k < FS_N_OUTPUTS; ++k) label = FS_chances[k] > FS_chances[label] ? k : label;
  for (int i = 0; i < FS_N_READINGS; ++i)
    light += FS_light[best % FS_N_REFERENCES * FS_N_READINGS + i];
  *familiar = (n_photons > 0 || light == 0) && FS_term_fits(best) &&
              FS_IS_NO_STRANGER(FS_terms[best] + FS_MATH(log)(sum), best);
  /* An unknown sample's probabilities are all but equal, and the greatest is its nearest match. */
  const FS_real trust = *familiar ? 1 - FS_doubts[label] / (1 - even) : (FS_real)1e-5;
  for (int k = 0; k < FS_N_OUTPUTS; ++k)
    outputs[k] = (float)(even + trust * (FS_chances[k] / sum - even));
  return *familiar;
}
