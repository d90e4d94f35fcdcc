static FS_real FS_log_widths(void) {
  FS_real sum = 0;
  for (int i = 0; i < FS_N_READINGS; ++i)
    sum += FS_weights[i] > 0 ? FS_MATH(log)(FS_weights[i]) : 0;
  return sum / 2;
}

/* A reference's light, or else one of its class's effects. */
static FS_real FS_cell(int k, int reading, int column) {
  if (column == 0) return FS_larger(FS_light[k * FS_N_READINGS + reading], FS_least_light[k]);
  return FS_effects[(FS_labels[k] * (FS_SIZE - 1) + column - 1) * FS_N_READINGS + reading];
}

/* One term's log evidence by Laplace's method, and whether it explains the counts. */
static FS_real FS_fit_term(int term, int* fits) {
  const int kind = term / FS_N_REFERENCES, k = term % FS_N_REFERENCES;
  const FS_real shape = FS_kind_shapes[kind], rate = FS_kind_rates[kind];
  const FS_real scale = FS_kind_scales[kind];
  const int n_used = FS_weigh(scale, FS_kind_spreads[kind]);
  FS_real* const step = &FS_AT(FS_SIZE, 0);
  FS_real signal = shape, decay = rate, log_determinant = 0, misfit = 0;
  for (int i = 0; i < FS_N_READINGS; ++i) {
    signal += FS_weights[i] * FS_larger(FS_seen[i] - FS_dark[i], FS_seen[i] / 10);
    decay += FS_weights[i] * FS_cell(k, i, 0);
  }
  const FS_real start = signal / decay;
  for (int a = 0; a <= FS_SIZE; ++a) {
    for (int b = 0; b <= a; ++b) FS_AT(a, b) = a == b ? 1 / (scale * scale) : 0;
  }
  FS_AT(0, 0) = rate * start;
  step[0] = shape - rate * start;
  for (int i = 0; i < FS_N_READINGS; ++i) {
    const FS_real mean = start * FS_cell(k, i, 0) + FS_dark[i];
    for (int a = 0; a < FS_SIZE; ++a) {
      const FS_real weighted = FS_weights[i] * start / mean * FS_cell(k, i, a);
      step[a] += weighted * (FS_seen[i] - mean);
      for (int b = 0; b <= a; ++b) FS_AT(a, b) += weighted * start * FS_cell(k, i, b);
    }
  }
  for (int a = 0; a < FS_SIZE; ++a) {
    log_determinant += FS_MATH(log)(FS_AT(a, a) * (a > 0 ? scale * scale : (FS_real)0.159154943));
    FS_sweep(a);
  }
  step[0] = FS_larger(1 + step[0], (FS_real)0.1);
  for (int a = 1; a < FS_SIZE; ++a) misfit += FS_MATH(pow)(step[a] / step[0] / scale, 2);
  for (int i = 0; i < FS_N_READINGS; ++i) {
    FS_real light = 0;
    for (int a = 0; a < FS_SIZE; ++a) light += step[a] * FS_cell(k, i, a);
    light = start * FS_larger(light, FS_cell(k, i, 0) / 50);
    misfit += FS_weights[i] * FS_deviance(FS_seen[i], light + FS_dark[i]);
  }
  const FS_real brightness = start * step[0];
  *fits =
      FS_is_chance(misfit, n_used - 1) && brightness >= FS_LEAST_BRIGHTNESS && brightness <= 100;
  return FS_kind_constants[kind] + FS_log_shares[k] + FS_log_widths() +
         shape * FS_MATH(log)(brightness) - rate * brightness - (misfit + log_determinant) / 2;
}

static void FS_score_terms(void) {
  int fits;
  for (int term = 0; term < FS_N_TERMS; ++term) FS_terms[term] = FS_fit_term(term, &fits);
}

static int FS_term_fits(int term) {
  int fits;
  FS_fit_term(term, &fits);
  return fits;
}

static FS_real FS_stranger_evidence(void) {
  FS_real total = 0, greatest = -(FS_real)INFINITY, sum = 0;
  FS_weigh(1, (FS_real)0.1);
  for (int i = 0; i < FS_N_READINGS; ++i) total += FS_weights[i] * FS_seen[i];
  for (int m = 0; m < FS_N_STRANGERS; ++m) {
    FS_real score = 0, expected = 0;
    for (int i = 0; i < FS_N_READINGS; ++i) {
      const FS_real mean = FS_strangers[m * FS_N_READINGS + i] + FS_dark[i] + FS_LEAST_COUNT;
      expected += FS_weights[i] * mean;
      if (FS_seen[i] > 0)
        score += FS_weights[i] * FS_seen[i] * (FS_MATH(log)(mean / FS_seen[i]) + 1);
    }
    for (int kind = 0; kind < FS_N_TERMS / FS_N_REFERENCES - 1; ++kind) {
      const FS_real shape = FS_kind_shapes[kind] + total;
      const FS_real term = score + FS_kind_constants[kind] - FS_MATH(log)((FS_real)0.95) +
                           FS_MATH(lgamma)(shape) -
                           shape * FS_MATH(log)(FS_kind_rates[kind] + expected);
      const FS_real top = FS_larger(greatest, term);
      sum = sum * FS_MATH(exp)(greatest - top) + FS_MATH(exp)(term - top);
      greatest = top;
    }
  }
  return greatest + FS_MATH(log)(sum / (FS_real)(FS_N_STRANGERS + !FS_N_STRANGERS)) +
         FS_log_widths();
}

static int FS_IS_NO_STRANGER(FS_real log_sum, int term) {
  FS_real planned = FS_LEAST_COUNT, seen = 1;
  if (FS_N_STRANGERS == 0) return 1;
  for (int i = 0; i < FS_N_READINGS; ++i) {
    if (isnan(FS_counts[i])) continue;
    planned += FS_light[term % FS_N_REFERENCES * FS_N_READINGS + i] + FS_dark[i];
    seen += FS_counts[i];
  }
  const FS_real allowance = (FS_real)1.3 * FS_MATH(log)(FS_larger(1, planned / (2 * seen)));
  return log_sum - FS_MATH(log)(FS_N_OUTPUTS) - FS_stranger_evidence() >=
         FS_larger(FS_LEAST_SUPPORT - allowance, FS_smaller(FS_LEAST_SUPPORT, (FS_real)-1.7));
}
