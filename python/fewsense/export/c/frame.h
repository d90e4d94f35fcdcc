int FS_decode_fully(const float* readings, float* outputs, float* deviations,
                    unsigned char* suspects, int* recognised) {
  int familiar = 1;
  int label = 0;
  for (int j = 0; j < FS_N_READINGS; ++j) {
    FS_screened[j] = isinf(readings[j]) ? (FS_real)NAN : (FS_real)readings[j];
  }
  const int answered = FS_answer(FS_screened, outputs, deviations, &familiar);
  for (int j = 0; j < FS_N_READINGS; ++j) {
    const int is_suspect = isnan(FS_screened[j]) && !isnan(readings[j]);
    if (is_suspect) familiar = 0;
    if (suspects) suspects[j] = (unsigned char)is_suspect;
  }
  if (recognised) *recognised = familiar;
  for (int k = 1; FS_HAS_CLASSES && k < FS_N_OUTPUTS; ++k) {
    if (outputs[k] > outputs[label]) label = k;
  }
  return answered ? label : -1;
}

int FS_decode(const float* readings, float* outputs) {
  return FS_decode_fully(readings, outputs, 0, 0, 0);
}

int FS_self_test(void) {
  float outputs[FS_N_OUTPUTS];
  for (int sample = 0; sample < FS_N_TESTS; ++sample) {
    FS_decode(FS_test_readings + sample * FS_N_READINGS, outputs);
    for (int k = 0; k < FS_N_TESTED; ++k) {
      const float error = outputs[FS_tested[k]] - FS_test_outputs[sample * FS_N_TESTED + k];
      if (!(fabsf(error) <= FS_test_tolerances[k])) return 0;
    }
  }
  return 1;
}
