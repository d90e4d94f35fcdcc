#include "spectra/tasks.hpp"

#include "spectra/amounts.hpp"
#include "spectra/calibration.hpp"
#include "spectra/migration.hpp"
#include "spectra/posterior.hpp"
#include "spectra/simulator.hpp"

namespace fewsense {

std::vector<Task> spectrum_tasks() {
  return {{.name = "spectrum_classifier",
           .family = "spectra",
           .question = Question::label,
           .measures = Measurements::Kind::masks,
           .options = describe_options<SpectrumOptions>(),
           .gain_unit = "log of the error bound",
           .published_method = "gradient",
           .fit = fit_with<SpectrumOptions, design_spectrum_classifier>,
           .read_decoder = spectra::PosteriorDecoder::read,
           .simulate = spectra::simulate_classes,
           .migrate_format_1 = spectra::migrate_classifier,
           .refit = spectra::recalibrate_classifier},
          {.name = "spectrum_unmixer",
           .family = "spectra",
           .question = Question::amounts,
           .measures = Measurements::Kind::masks,
           .options = describe_options<SpectrumUnmixerOptions>(),
           .gain_unit = "log of the summed variance",
           .fit = fit_with<SpectrumUnmixerOptions, design_spectrum_unmixer>,
           .read_decoder = spectra::AmountsDecoder::read,
           .simulate = spectra::simulate_mixtures,
           .migrate_format_1 = spectra::migrate_unmixer,
           .refit = spectra::recalibrate_unmixer}};
}

}  // namespace fewsense
