/* A cascade, one step at a time. FS_decode uses the same memory, and so ends any run. */

/* Begins a sample. */
void FS_start(void);

/* Returns how many readings the next step takes, or 0 once the run is over. `measurements`, with
 * room for FS_N_READINGS, receives the sensors' places among the readings, or the mask's index.
 * `exposure` receives the mask's exposure, and may be NULL. */
int FS_next(int* measurements, float* exposure);

/* Takes that step's readings. NaN is a dead sensor, and an impossible reading is taken for one. */
void FS_update(const float* readings);

/* Gives the outputs so far. Returns the class, or 0 for targets; or -1 if the run is not over, or
 * ended unsure. */
int FS_result(float* outputs);
