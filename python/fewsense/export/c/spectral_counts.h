static int FS_stands_out(const FS_real* readings, int reading) {
  const FS_real count = readings[reading];
  int lead = 0;
  if (!(count > FS_PLAUSIBLE)) return 0;
  for (int i = 0; i < FS_N_READINGS; ++i) {
    if (i != reading && readings[i] >= 0) lead += count > 100 * readings[i] ? 1 : -1;
  }
  return lead > 0 || count > FS_larger((FS_real)1e18, (FS_real)1e6 * FS_PLAUSIBLE);
}

/* Kills impossible readings, and fills FS_counts: NaN where one is no evidence. Returns their sum.
 */
static FS_real FS_find_counts(FS_real* readings) {
  FS_real sum = 0;
  for (int i = 0; i < FS_N_READINGS; ++i) {
    FS_counts[i] =
        FS_stands_out(readings, i) ? (FS_real)NAN : FS_photons(readings[i], FS_exposures[i]);
  }
  for (int i = 0; i < FS_N_READINGS; ++i) {
    if (isnan(FS_counts[i])) readings[i] = (FS_real)NAN;
    if (!FS_reachable[i]) FS_counts[i] = (FS_real)NAN;
    if (FS_counts[i] > 0) sum += FS_counts[i];
  }
  return sum;
}

/* Fills FS_weights, and zeroes the counts that have none. Returns how many have. */
static int FS_weigh(FS_real scale, FS_real more) {
  int n_used = 0;
  for (int i = 0; i < FS_N_READINGS; ++i) {
    const FS_real own = scale * FS_spreads[i];
    const int is_used = FS_counts[i] >= 0;
    FS_weights[i] = is_used ? FS_weight(FS_counts[i], FS_exposures[i], own * own + more * more) : 0;
    FS_seen[i] = is_used ? FS_counts[i] : 0;
    n_used += is_used;
  }
  return n_used;
}

static FS_real FS_deviance(FS_real count, FS_real mean) {
  return 2 * (mean - count + (count > 0 ? count * FS_MATH(log)(count / mean) : 0));
}

/* Whether chance explains a misfit, at one in a million. */
static int FS_is_chance(FS_real misfit, int n_free) {
  const FS_real freedom = (FS_real)1.16 * (FS_real)(n_free > 1 ? n_free : 1);
  const FS_real variance = 2 / (9 * freedom);
  const FS_real root = 1 - variance + (FS_real)4.75 * FS_MATH(sqrt)(variance);
  return misfit <= freedom * root * root * root;
}

/* Goodnight's sweep of FS_table, a lower triangle of FS_SIZE + 1 rows. */
#define FS_AT(row, column) FS_table[(row) * (FS_SIZE + 1) + (column)]
static void FS_sweep(int pivot) {
  FS_real* const line = &FS_AT(pivot, 0);
  const FS_real inverse = 1 / line[pivot];
  const FS_real scale = FS_MATH(fabs)(inverse);
  for (int i = pivot + 1; i <= FS_SIZE; ++i) line[i] = FS_AT(i, pivot);
  for (int i = 0; i <= FS_SIZE; ++i) {
    if (i == pivot) continue;
    for (int j = 0; j <= i; ++j) FS_AT(i, j) -= line[i] * inverse * line[j];
    if (i > pivot) FS_AT(i, pivot) = line[i] * scale;
  }
  for (int j = 0; j < pivot; ++j) line[j] *= scale;
  line[pivot] = -inverse;
}
