static void FS_normal_scores(const FS_real* in, FS_real* out, int size, int n_knots,
                             const FS_real* knots, const FS_real* scores) {
  const int last = n_knots - 1;
  for (int j = 0; j < size; ++j, knots += n_knots, scores += n_knots) {
    const FS_real unit = (knots[last] - knots[0]) / 2 + (FS_real)1e-30;
    int k = 0;
    if (in[j] <= knots[0]) {
      out[j] += scores[0] - FS_MATH(log1p)((knots[0] - in[j]) / unit);
    } else if (in[j] < knots[last]) {
      while (knots[k + 1] <= in[j]) ++k;
      out[j] +=
          scores[k] + (scores[k + 1] - scores[k]) * (in[j] - knots[k]) / (knots[k + 1] - knots[k]);
    } else {
      out[j] += scores[last] + FS_MATH(log1p)((in[j] - knots[last]) / unit);
    }
  }
}
