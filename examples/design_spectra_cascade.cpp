// Designs a cascade for four made-up spectra. It writes the two files that drive_instrument.c
// reads: the design, and the spectra for its simulated spectrometer.

#include <array>
#include <cmath>
#include <fewsense/spectra.hpp>
#include <fstream>
#include <iostream>

int main() {
  constexpr int n_bins = 64;
  constexpr std::array<std::array<double, 2>, 4> peaks = {{{10, 30}, {12, 45}, {28, 47}, {20, 55}}};
  fewsense::Matrix spectra(peaks.size(), n_bins, 0.02);
  for (fewsense::Index substance = 0; substance < spectra.rows(); ++substance) {
    for (int bin = 0; bin < n_bins; ++bin) {
      for (const double peak : peaks[substance]) {
        spectra(substance, bin) += std::exp(-std::pow((bin - peak) / 3, 2));
      }
    }
  }
  try {
    // The spectra are count rates, here in photons a millisecond. No other substance can turn up.
    const fewsense::Design design = fewsense::design_spectrum_cascade(
        {.rows = spectra, .labels = {0, 1, 2, 3}, .output_names = {"A", "B", "C", "D"}},
        {.n_masks = 3, .instrument = {.exposure = 5}, .closed_set = true},
        {.error_rate = 0.01, .min_exposure = 0.105});
    design.save("spectra_cascade.json");
    std::ofstream file("spectra.txt");
    for (const double rate : spectra) file << rate << '\n';

    const fewsense::CascadeSummary summary = fewsense::cascade_summary(design);
    std::cout << "The cascade takes " << summary.mean_cost << " ms and errs on "
              << 100 * summary.error_rate << "%. Fixed masks given that time err on "
              << 100 * summary.equal_cost_error_rate << "%.\n";
    return file.flush() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
