/* The C interface: load a design, decode its readings, and step a cascade.
 *
 * It uses only fixed-width numbers, arrays that the caller owns, and opaque handles, so that
 * LabVIEW and MATLAB can call it. Later releases may add functions, but will not change these.
 * Indices count from 0, and text is UTF-8. Decoding and stepping allocate no memory unless they
 * fail. One thread uses a handle at a time. */

#ifndef FEWSENSE_FEWSENSE_H
#define FEWSENSE_FEWSENSE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a function that can fail returns. After a failure, see fewsense_error_message. */
typedef int32_t fewsense_status;
#define FEWSENSE_OK 0
#define FEWSENSE_INVALID_INPUT 1 /* an argument, a reading, or the contents of a design file */
#define FEWSENSE_FILE_ERROR 2
#define FEWSENSE_OUT_OF_MEMORY 3
#define FEWSENSE_INTERNAL_ERROR 4

/* What a design measures. */
#define FEWSENSE_ALL_COLUMNS 0
#define FEWSENSE_SENSORS 1
#define FEWSENSE_MASKS 2
#define FEWSENSE_PROJECTIONS 3

/* In place of a label: the readings fit nothing that the design knows, or a cascade is in doubt. */
#define FEWSENSE_UNSURE (-1)

/* NOLINTBEGIN(readability-identifier-naming) */
typedef struct fewsense_design fewsense_design;
typedef struct fewsense_run fewsense_run;
/* NOLINTEND(readability-identifier-naming) */

/* The library's release, as "MAJOR.MINOR.PATCH". */
const char* fewsense_version(void);

/* Why this thread's latest failed call failed. It holds until the thread's next failure. */
const char* fewsense_error_message(void);

/* Sets *design, to NULL on failure. */
fewsense_status fewsense_load(const char* path, fewsense_design** design);
void fewsense_free(fewsense_design* design);

/* Each of these gives -1 for NULL. */
int32_t fewsense_kind(const fewsense_design* design);
int32_t fewsense_is_cascade(const fewsense_design* design);
int32_t fewsense_n_columns(const fewsense_design* design);
/* The number of sensors, masks or projections. */
int32_t fewsense_n_measurements(const fewsense_design* design);
/* Twice that with two detectors: all the masks, then all their complements. */
int32_t fewsense_n_readings(const fewsense_design* design);
int32_t fewsense_n_outputs(const fewsense_design* design);

/* "" where there is no such name. The text lives as long as the design. */
const char* fewsense_output_name(const fewsense_design* design, int32_t output);
const char* fewsense_column_name(const fewsense_design* design, int32_t column);

/* The sensors' columns, in the order of their readings. */
fewsense_status fewsense_sensors(const fewsense_design* design, int32_t* columns,
                                 int32_t n_sensors);
/* One mask's 0 and 1. `share` may be NULL, or receives its share of the exposure, 0 if it has none.
 */
fewsense_status fewsense_mask(const fewsense_design* design, int32_t index, uint8_t* mask,
                              int32_t n_columns, double* share);
fewsense_status fewsense_projection(const fewsense_design* design, int32_t index, double* weights,
                                    int32_t n_columns);

/* Decodes one sample, in which NaN is a dead sensor. For classes, `outputs` are probabilities.
 * `deviations` may be NULL, or receives n_outputs standard deviations. `label` may be NULL, or
 * receives the class, 0 for a design without classes, or FEWSENSE_UNSURE. */
fewsense_status fewsense_decode(fewsense_design* design, const double* readings, int32_t n_readings,
                                double* outputs, double* deviations, int32_t n_outputs,
                                int32_t* label);

/* The same for the next sample of a series, with the calendar and the samples that this handle was
 * given before. The time is on the scale of those that made the design: for dates, seconds since
 * 1970. If it is NaN, or the design was made without times, the sample is decoded alone. */
fewsense_status fewsense_decode_at(fewsense_design* design, double time, const double* readings,
                                   int32_t n_readings, double* outputs, double* deviations,
                                   int32_t n_outputs);
/* Forgets those samples. A time that is earlier than the one before does so too. */
fewsense_status fewsense_reset(fewsense_design* design);

/* Sets `suspects`, one for each reading, to 1 where a reading is impossible or contradicts the
 * others. fewsense_decode treats those as dead. One sample cannot show a sensor to be stuck. */
fewsense_status fewsense_suspects(fewsense_design* design, const double* readings,
                                  int32_t n_readings, uint8_t* suspects);
/* Sets *recognised to 1 if no reading is suspect and the sample is like those that the design
 * knows, and otherwise to 0. */
fewsense_status fewsense_recognises(fewsense_design* design, const double* readings,
                                    int32_t n_readings, int32_t* recognised);

/* Begins a cascade's first sample, and sets *run, to NULL on failure. It may outlive the design. */
fewsense_status fewsense_run_start(const fewsense_design* design, fewsense_run** run);
/* Begins the next sample. */
fewsense_status fewsense_run_restart(fewsense_run* run);
void fewsense_run_free(fewsense_run* run);

/* The step that awaits its readings. *n_readings is how many it takes, and 0 once the run is over.
 * For spectra it is the mask of index *mask, shown for *exposure; for sensors, *mask is -1. `mask`
 * and `exposure` may be NULL. */
fewsense_status fewsense_run_next(const fewsense_run* run, int32_t* n_readings, int32_t* mask,
                                  double* exposure);
/* The columns that the step reads. */
fewsense_status fewsense_run_sensors(const fewsense_run* run, int32_t* columns, int32_t n_readings);
/* Takes the step's readings. A failure leaves the run as it was. */
fewsense_status fewsense_run_update(fewsense_run* run, const double* readings, int32_t n_readings);
/* The label, which is FEWSENSE_UNSURE until the run is over, the likeliest class's probability, and
 * the cost so far. Any of them may be NULL. For targets, the label ends as 0 and there is no
 * probability (NaN). */
fewsense_status fewsense_run_result(const fewsense_run* run, int32_t* label, double* probability,
                                    double* cost);
/* The outputs so far, as fewsense_decode gives them. `deviations` may be NULL. */
fewsense_status fewsense_run_outputs(const fewsense_run* run, double* outputs, double* deviations,
                                     int32_t n_outputs);
/* How many of this sample's readings were impossible, and were taken as dead; -1 for NULL. */
int32_t fewsense_run_n_suspects(const fewsense_run* run);

#ifdef __cplusplus
}
#endif

#endif
