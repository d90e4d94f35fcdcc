static void FS_forest(const FS_real* in, FS_real* out, int n_out, int n_trees, const float* roots,
                      const float* splits, const float* leaves, FS_real least, FS_real factor,
                      FS_real* mean) {
  FS_fill(mean, n_out, 0);
  for (int tree = 0; tree < n_trees; ++tree) {
    long node = (long)roots[tree];
    while (node >= 0) {
      const float* split = splits + 4 * node;
      node = (long)split[(float)in[(int)split[0]] <= split[1] ? 2 : 3];
    }
    for (int k = 0; k < n_out; ++k)
      mean[k] += (FS_real)leaves[(-1 - node) * n_out + k] / (FS_real)n_trees;
  }
  for (int k = 0; k < n_out; ++k)
    out[k] += factor * (least > 0 ? FS_MATH(log)(mean[k] + least) : mean[k]);
}
