/* Decodes the next sample of a series, with the calendar and the samples before it. A date is in
 * seconds since 1970; a time of NaN is decoded alone. `deviations` may be NULL. Returns 0. */
int FS_decode_at(double time, const float* readings, float* outputs, float* deviations);

/* Forgets the samples so far. A time that is earlier than the one before does so too. */
void FS_reset(void);
