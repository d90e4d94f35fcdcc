static void FS_linear(const FS_real* in, FS_real* out, int n_in, int n_out, const FS_real* weights,
                      const FS_real* bias) {
  for (int k = 0; k < n_out; ++k) out[k] += bias[k];
  FS_ADD_PRODUCT(in, n_in, weights, n_out, out)
}
