/* A lower triangle is packed row after row. */
#define FS_AT(row, column) ((row) * ((row) + 1) / 2 + (column))

static void FS_cholesky(FS_real* lower, int size) {
  for (int a = 0; a < size; ++a) {
    for (int b = 0; b <= a; ++b) {
      FS_real value = lower[FS_AT(a, b)];
      for (int k = 0; k < b; ++k) value -= lower[FS_AT(a, k)] * lower[FS_AT(b, k)];
      lower[FS_AT(a, b)] = a == b ? FS_MATH(sqrt)(value) : value / lower[FS_AT(b, b)];
    }
  }
}

static void FS_solve_lower(const FS_real* lower, int size, FS_real* values) {
  for (int a = 0; a < size; ++a) {
    for (int b = 0; b < a; ++b) values[a] -= lower[FS_AT(a, b)] * values[b];
    values[a] /= lower[FS_AT(a, a)];
  }
}

static void FS_solve_upper(const FS_real* lower, int size, FS_real* values) {
  for (int a = size - 1; a >= 0; --a) {
    for (int b = a + 1; b < size; ++b) values[a] -= lower[FS_AT(b, a)] * values[b];
    values[a] /= lower[FS_AT(a, a)];
  }
}
