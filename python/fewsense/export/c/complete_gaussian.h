/* Readies the completions of the transformed readings. Returns how many inputs are dead. */
static int FS_prepare(const FS_real* given) {
  int n_dead = 0;
  for (int j = 0; j < FS_N_INPUTS; ++j) {
    if (isnan(given[j])) FS_dead[n_dead++] = j;
  }
  for (int a = 0; a < n_dead; ++a) {
    const FS_real* precision = FS_precision + FS_dead[a] * FS_N_INPUTS;
    FS_pull[a] = 0;
    for (int j = 0; j < FS_N_INPUTS; ++j) {
      if (!isnan(given[j])) FS_pull[a] += precision[j] * (given[j] - FS_input_mean[j]);
    }
    for (int b = 0; b <= a; ++b) FS_lower[FS_AT(a, b)] = precision[FS_dead[b]];
  }
  FS_cholesky(FS_lower, n_dead);
  FS_solve_lower(FS_lower, n_dead, FS_pull);
  return n_dead;
}

/* One completion, whose noise has this sign; 0 gives their mean. */
static void FS_complete(const FS_real* given, int n_dead, const float* noise, FS_real sign,
                        FS_real* inputs) {
  for (int j = 0; j < FS_N_INPUTS; ++j) inputs[j] = isnan(given[j]) ? 0 : given[j];
  if (n_dead == 1 && FS_predict(FS_dead[0], sign * (FS_real)noise[0], inputs)) return;
  for (int a = 0; a < n_dead; ++a) FS_drawn[a] = sign * (FS_real)noise[n_dead - 1 - a] - FS_pull[a];
  FS_solve_upper(FS_lower, n_dead, FS_drawn);
  for (int a = 0; a < n_dead; ++a) inputs[FS_dead[a]] = FS_input_mean[FS_dead[a]] + FS_drawn[a];
}
