#include "spectra/tasks.hpp"

#include "spectra/amounts.hpp"
#include "spectra/posterior.hpp"
#include "spectra/simulator.hpp"

namespace fewsense {

std::vector<Task> spectrum_tasks() {
  return {{.name = "spectrum_classifier",
           .question = Question::label,
           .count_option = "n_masks",
           .published_method = "gradient",
           .fit = fit_with<SpectrumOptions, design_spectrum_classifier>,
           .read_decoder = spectra::PosteriorDecoder::read,
           .simulate = spectra::simulate_classes},
          {.name = "spectrum_unmixer",
           .question = Question::amounts,
           .count_option = "n_masks",
           .fit = fit_with<SpectrumUnmixerOptions, design_spectrum_unmixer>,
           .read_decoder = spectra::AmountsDecoder::read,
           .simulate = spectra::simulate_mixtures}};
}

}  // namespace fewsense
