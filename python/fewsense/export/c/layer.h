static void FS_layer(const FS_real* in, FS_real* out, int n_in, int n_out, const float* weights,
                     const float* bias, int is_hidden) {
  for (int k = 0; k < n_out; ++k) out[k] = (is_hidden ? 0 : out[k]) + (FS_real)bias[k];
  FS_ADD_PRODUCT(in, n_in, weights, n_out, out)
  for (int k = 0; is_hidden && k < n_out; ++k) out[k] = out[k] < 0 ? 0 : out[k];
}
