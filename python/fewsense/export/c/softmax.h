static void FS_softmax(FS_real* scores, int size) {
  FS_real greatest = scores[0];
  FS_real sum = 0;
  for (int k = 1; k < size; ++k) greatest = scores[k] > greatest ? scores[k] : greatest;
  for (int k = 0; k < size; ++k) sum += scores[k] = FS_MATH(exp)(scores[k] - greatest);
  for (int k = 0; k < size; ++k) scores[k] /= sum;
}
