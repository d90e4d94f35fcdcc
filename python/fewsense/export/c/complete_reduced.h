/* Sums the live readings, and readies the completions of the rest. Returns how many are dead. */
static int FS_prepare(const FS_real* given) {
  int n_dead = 0;
  FS_fill(FS_live_sums, FS_N_INPUTS, 0);
  FS_fill(FS_dead_variances, FS_N_INPUTS, 0);
  FS_fill(FS_along_modes, FS_N_MODES * FS_N_INPUTS, 0);
  for (int j = 0; j < FS_N_READINGS; ++j) {
    const float* weights = FS_reduction + (long)j * FS_N_INPUTS;
    n_dead += isnan(given[j]) != 0;
    for (int s = 0; s < FS_N_INPUTS; ++s) {
      const FS_real weight = (FS_real)weights[s];
      if (!isnan(given[j])) {
        FS_live_sums[s] += given[j] * weight;
        continue;
      }
      FS_dead_variances[s] += FS_residual_variances[j] * weight * weight;
      for (int m = 0; m < FS_N_MODES; ++m)
        FS_along_modes[m * FS_N_INPUTS + s] += weight * (FS_real)weights[m];
    }
  }
  if (n_dead == 0) return 0;
  for (int a = 0; a < FS_N_MODES; ++a) {
    for (int b = 0; b <= a; ++b)
      FS_lower[FS_AT(a, b)] = -FS_along_modes[a * FS_N_INPUTS + b] / FS_RESIDUAL;
    FS_lower[FS_AT(a, a)] += FS_mode_precisions[a];
    FS_pull[a] = FS_live_sums[a] / FS_RESIDUAL;
  }
  FS_cholesky(FS_lower, FS_N_MODES);
  FS_solve_lower(FS_lower, FS_N_MODES, FS_pull);
  return n_dead;
}

/* One completion, whose noise has this sign; 0 gives their mean. */
static void FS_complete(const FS_real* given, int n_dead, const float* noise, FS_real sign,
                        FS_real* inputs) {
  (void)given;
  for (int s = 0; s < FS_N_INPUTS; ++s) {
    inputs[s] = FS_live_sums[s] +
                sign * (FS_real)noise[FS_N_MODES + s] * FS_MATH(sqrt)(FS_dead_variances[s]);
  }
  if (n_dead == 0) return;
  for (int m = 0; m < FS_N_MODES; ++m) FS_drawn[m] = FS_pull[m] + sign * (FS_real)noise[m];
  FS_solve_upper(FS_lower, FS_N_MODES, FS_drawn);
  FS_ADD_PRODUCT(FS_drawn, FS_N_MODES, FS_along_modes, FS_N_INPUTS, inputs)
}
