#define FS_LEAST_COUNT ((FS_real)1e-12)

static FS_real FS_larger(FS_real a, FS_real b) { return a < b ? b : a; }
static FS_real FS_smaller(FS_real a, FS_real b) { return b < a ? b : a; }

/* The photons behind a count, or NaN if the counter cannot have given it. */
static FS_real FS_photons(FS_real count, FS_real exposure) {
  const FS_real awake = 1 - count * FS_DEAD_TIME / exposure;
  return count >= 0 && awake > (FS_real)0.01 ? count / awake : (FS_real)NAN;
}

/* Their Poisson variance over their whole variance, given the relative variance of their mean. */
static FS_real FS_weight(FS_real photons, FS_real exposure, FS_real variance) {
  const FS_real rate = photons / exposure;
  const FS_real miscount = FS_smaller(FS_DEAD_TIME_ERROR * rate, (FS_real)0.1);
  return 1 / (1 + FS_DEAD_TIME * rate + (variance + miscount * miscount) * photons);
}
