static void FS_radial_basis(const FS_real* in, FS_real* out, int n_in, int n_out, int n_centres,
                            const FS_real* metric, const FS_real* centres, const FS_real* weights,
                            int is_cauchy, FS_real* place) {
  FS_ADD_PRODUCT(in, n_in, weights, n_out, out)
  weights += n_in * n_out;
  FS_fill(place, n_in, 0);
  FS_ADD_PRODUCT(in, n_centres > 0 ? n_in : 0, metric, n_in, place)
  for (int c = 0; c < n_centres; ++c, centres += n_in, weights += n_out) {
    FS_real square = 0;
    for (int j = 0; j < n_in; ++j) square += (place[j] - centres[j]) * (place[j] - centres[j]);
    const FS_real basis = is_cauchy ? 1 / (1 + square) : FS_MATH(exp)(-square);
    for (int k = 0; k < n_out; ++k) out[k] += basis * weights[k];
  }
  for (int k = 0; k < n_out; ++k) out[k] += weights[k];
}
