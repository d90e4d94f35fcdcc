#include <math.h>

/* Define FS_SINGLE to halve most tables and to compute in float, which many microcontrollers do far
 * faster. Keep it only if FS_self_test still passes. */
#ifdef FS_SINGLE
typedef float FS_real;
#define FS_MATH(function) function##f
#else
typedef double FS_real;
#define FS_MATH(function) function
#endif

/* Decodes FS_N_READINGS readings, in which NaN is a dead sensor, into FS_N_OUTPUTS outputs. Returns
 * the class, 0 for a design without classes, or -1 if there is no answer. The working memory is
 * static, so one call must end before the next begins. */
int FS_decode(const float* readings, float* outputs);

/* The same, with more. Each may be NULL. `deviations` has one for each output, if the design gives
 * them. `suspects` is 1 for each reading that could not be believed, and was taken for dead.
 * `recognised` is 1 if none was, and the sample is like those that the design knows. */
int FS_decode_fully(const float* readings, float* outputs, float* deviations,
                    unsigned char* suspects, int* recognised);

/* Returns 1 if this build gives fewsense's own answers to a few samples, and otherwise 0. */
int FS_self_test(void);
