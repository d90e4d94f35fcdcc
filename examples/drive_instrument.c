/* Names samples with a simulated spectrometer, choosing each mask from the counts so far. Run
 * design_spectra_cascade first. For a real instrument, replace count_photons. */

#include <fewsense/fewsense.h>
#include <stdio.h>
#include <stdlib.h>

enum { n_bins = 64, n_substances = 4, n_samples = 1000 };

static void check(fewsense_status status) {
  if (status == FEWSENSE_OK) return;
  fprintf(stderr, "fewsense: %s\n", fewsense_error_message());
  exit(EXIT_FAILURE);
}

static void read_spectra(double spectra[n_substances][n_bins]) {
  FILE* file = fopen("spectra.txt", "r");
  for (int i = 0; i < n_substances * n_bins; ++i) {
    char line[64];
    if (file == NULL || fgets(line, sizeof line, file) == NULL) {
      fprintf(stderr, "cannot read spectra.txt: run design_spectra_cascade first\n");
      exit(EXIT_FAILURE);
    }
    spectra[i / n_bins][i % n_bins] = strtod(line, NULL);
  }
  fclose(file);
}

/* The simulated instrument: it shows the mask, and in each tick a photon may arrive. */
static double count_photons(const double* spectrum, const uint8_t* mask, double milliseconds) {
  const double ticks_a_photon = 200;
  double expected = 0;
  for (int bin = 0; bin < n_bins; ++bin) expected += milliseconds * mask[bin] * spectrum[bin];
  double count = 0;
  for (long tick = 0; tick < (long)(expected * ticks_a_photon + 0.5); ++tick) {
    count += rand() < RAND_MAX / ticks_a_photon;
  }
  return count;
}

static int32_t name_sample(const fewsense_design* design, fewsense_run* run, const double* spectrum,
                           double* milliseconds) {
  int32_t n_readings = 0;
  int32_t mask_index = 0;
  int32_t label = 0;
  double exposure = 0;
  uint8_t mask[n_bins];
  check(fewsense_run_restart(run));
  while (1) {
    check(fewsense_run_next(run, &n_readings, &mask_index, &exposure));
    if (n_readings == 0) break;
    check(fewsense_mask(design, mask_index, mask, n_bins, NULL));
    const double count = count_photons(spectrum, mask, exposure);
    check(fewsense_run_update(run, &count, 1));
  }
  check(fewsense_run_result(run, &label, NULL, milliseconds));
  return label;
}

int main(void) {
  double spectra[n_substances][n_bins];
  fewsense_design* design = NULL;
  fewsense_run* run = NULL;
  read_spectra(spectra);
  check(fewsense_load("spectra_cascade.json", &design));
  check(fewsense_run_start(design, &run));

  int n_right = 0;
  double total = 0;
  for (int sample = 0; sample < n_samples; ++sample) {
    const int truth = sample % n_substances;
    double milliseconds = 0;
    const int32_t label = name_sample(design, run, spectra[truth], &milliseconds);
    if (sample < n_substances) {
      printf("%s, after %.2f ms\n",
             label == FEWSENSE_UNSURE ? "unsure" : fewsense_output_name(design, label),
             milliseconds);
    }
    n_right += label == truth;
    total += milliseconds;
  }
  printf("%d of %d right, in %.2f ms each\n", n_right, n_samples, total / n_samples);
  fewsense_run_free(run);
  fewsense_free(design);
  return n_right >= 0.97 * n_samples ? EXIT_SUCCESS : EXIT_FAILURE;
}
