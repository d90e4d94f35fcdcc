#include "cascade/tasks.hpp"

#include "cascade/spectra_stepper.hpp"

namespace fewsense {

std::vector<Task> cascade_tasks() {
  return {{.name = "spectrum_cascade",
           .count_option = "n_masks",
           .fit = fit_cascade_with<SpectrumOptions, design_spectrum_cascade>,
           .read_decoder = spectra::SpectrumStepper::read}};
}

}  // namespace fewsense
