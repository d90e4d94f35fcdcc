/* The log of the integral over the brightness g of g^(shape - 1) exp(-rate g) times the counts'
 * Poisson likelihood at g light + dark, without the terms that are the same for any light. NaN
 * counts are left out. It also gives the mean of g. */
static FS_real FS_integrate(FS_real shape, FS_real rate, const FS_real* counts,
                            const FS_real* light, const FS_real* dark, int size, FS_real* mean) {
  FS_real peak = 1, curvature = shape, top = 0, sum = 0, moment = 0;
  for (int i = 0; i < size; ++i) rate += counts[i] >= 0 ? light[i] : 0;
  for (int step = 0; step < 50; ++step) {
    FS_real signal = curvature = shape;
    for (int i = 0; i < size; ++i) {
      const FS_real share = peak * light[i] / (peak * light[i] + dark[i] + FS_LEAST_COUNT);
      if (counts[i] > 0) signal += share * counts[i], curvature += share * share * counts[i];
    }
    peak = signal / rate;
  }
  const FS_real width = 1 / (3 * FS_MATH(sqrt)(curvature));
  for (int node = 0; node <= 80; ++node) { /* From the peak down, and then up. */
    const FS_real log_g = FS_MATH(log)(peak) + width * (FS_real)(node <= 56 ? -node : node - 56);
    const FS_real g = FS_MATH(exp)(log_g);
    FS_real value = shape * log_g - rate * g;
    for (int i = 0; i < size; ++i) {
      if (counts[i] > 0)
        value += counts[i] * FS_MATH(log)(g * (light[i] + FS_LEAST_COUNT) + dark[i]);
    }
    if (node == 0) top = value;
    sum += FS_MATH(exp)(value - top);
    moment += g * FS_MATH(exp)(value - top);
  }
  *mean = moment / sum;
  return top + FS_MATH(log)(sum * width);
}
