static void FS_count_shares(const FS_real* in, FS_real* out, int size, FS_real least_total,
                            FS_real most_total, FS_real exponent) {
  FS_real total = 0;
  for (int j = 0; j < size; ++j) {
    total += out[j] = FS_MATH(expm1)(FS_MATH(fmin)(FS_MATH(fmax)(in[j], 0), 80));
  }
  const FS_real known = FS_MATH(fmin)(FS_MATH(fmax)(total, least_total), most_total);
  const FS_real sum = known + (FS_real)size / 2;
  for (int j = 0; j < size; ++j) {
    out[j] = FS_MATH(sqrt)(((total > 0 ? out[j] * known / total : 0) + (FS_real)0.5) / sum);
  }
  out[size] = FS_MATH(log)(sum);
  FS_evidence[0] *= (total < known ? total / known : 1) * FS_MATH(pow)(1 + known, -exponent);
}
