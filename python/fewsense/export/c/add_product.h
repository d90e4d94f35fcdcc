/* out += in x weights, whose rows are n_out long. */
#define FS_ADD_PRODUCT(in, n_in, weights, n_out, out)                             \
  for (int row = 0; row < (n_in); ++row) {                                        \
    const FS_real weight = (in)[row];                                             \
    for (int column = 0; weight != 0 && column < (n_out); ++column) {             \
      (out)[column] += weight * (FS_real)(weights)[(long)row * (n_out) + column]; \
    }                                                                             \
  }

static void FS_fill(FS_real* values, int size, FS_real value) {
  for (int k = 0; k < size; ++k) values[k] = value;
}
