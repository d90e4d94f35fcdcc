// The time to decode one reading, and to take one adaptive step, for ten synthetic spectra.

#include "fewsense/spectra.hpp"

#include <chrono>
#include <cstdio>

#include "design/decoder.hpp"
#include "kernels/random.hpp"

namespace {

using namespace fewsense;

Matrix peaked_spectra(Index n_spectra, Index n_bins) {
  Matrix spectra(n_spectra, n_bins);
  Random random(Stream(0, "peaks"));
  for (Index peak = 0; peak < 12 * n_spectra; ++peak) {
    const double centre = random.uniform() * double(n_bins);
    const double height = random.gamma(0.5);
    for (Index bin = 0; bin < n_bins; ++bin) {
      spectra(peak % n_spectra, bin) += height / (1 + std::pow((double(bin) - centre) / 8, 2));
    }
  }
  return spectra;
}

/// Prints the least of five times. `work` returns how many operations it did.
void print_time(const char* title, const auto& work) {
  double least = 1e300;
  for (int repeat = 0; repeat < 5; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    const auto count = double(work());
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    least = std::min(least, time.count() / count);
  }
  std::printf("%-52s %6.2f us\n", title, least);
}

void time_decoding(const char* title, const Design& design, const Data& samples) {
  const Matrix readings = simulate_readings(design, samples);
  std::vector<double> values(design.n_outputs());
  std::vector<double> workspace(design.decoder->workspace_size());
  print_time(title, [&] {
    for (Index row = 0; row < readings.rows(); ++row) {
      design.decoder->decode_one(readings.row(row), values, {}, workspace);
    }
    return readings.rows();
  });
}

void time_steps(const char* title, const Design& design, const Matrix& spectra, double dark) {
  const Matrix rates = design.measure(spectra);
  CascadeRun run(design);
  Random random(Stream(0, "counts"));
  print_time(title, [&] {
    Index n_steps = 0;
    for (Index sample = 0; sample < 500; ++sample) {
      for (run.restart(); run.next(); ++n_steps) {
        const double rate = rates(sample % rates.rows(), run.next()->mask) + dark;
        const double count = random.poisson(rate * run.next()->exposure);
        run.update({&count, 1});
      }
    }
    return n_steps;
  });
}

}  // namespace

int main() {
  const Matrix spectra = peaked_spectra(10, 2000);
  const Examples examples{.rows = spectra, .labels = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}};
  std::vector<Index> rows(5000);
  for (Index row = 0; row < std::ssize(rows); ++row) rows[row] = row % 10;
  const Data samples = examples.rows.select_rows(rows);
  const CascadeOptions cascade{.error_rate = 0.01, .min_exposure = 2};
  for (const double dark : {0.0, 0.02}) {
    std::printf("dark %g\n", dark);
    SpectrumOptions options{.instrument = {.photons = 200, .background = {2.5e-4}, .dark = dark},
                            .closed_set = true};
    time_decoding("  decode ten classes from five masks",
                  design_spectrum_classifier(examples, options), samples);
    time_steps("  update and choose an adaptive step",
               design_spectrum_cascade(examples, options, cascade), spectra, dark);
    options.n_masks = 10;
    time_decoding("  decode ten amounts from ten masks",
                  design_spectrum_unmixer(examples, {options}), samples);
  }
}
