/* Times were found not to help this design. */
int FS_decode_at(double time, const float* readings, float* outputs, float* deviations) {
  (void)time;
  return FS_decode_fully(readings, outputs, deviations, 0, 0);
}

void FS_reset(void) {}
