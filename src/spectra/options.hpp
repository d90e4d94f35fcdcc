#pragma once

#include "design/options.hpp"
#include "fewsense/spectra.hpp"

namespace fewsense {

constexpr std::array<std::string_view, 3> names_of(SpectrumMethod) {
  return {"auto", "gradient", "random"};
}

constexpr std::array<std::string_view, 2> names_of(AmountUnit) { return {"light", "references"}; }

/// All of the instrument but the baseline's degree, which means more to an unmixer.
void visit_instrument(Instrument& instrument, auto&& visit) {
  visit("photons", instrument.photons,
        Option{Role::exposure,
               "The signal photons that an open mask would pass in the whole exposure; spectra are "
               "then shapes, each scaled to sum to 1."});
  visit("exposure", instrument.exposure,
        Option{Role::exposure,
               "In place of photons, the whole exposure time; spectra are then count rates in its "
               "unit."});
  visit("background", instrument.background,
        Option{Role::instrument,
               "Light in each bin that passes the mask, in the scaled spectra's units.",
               Form::spectrum});
  visit("dark", instrument.dark,
        Option{Role::instrument,
               "Each detector's counts that no mask stops, in the scaled spectra's units."});
  visit("leakage", instrument.leakage,
        Option{Role::instrument,
               "The fraction of the light that still arrives from a mirror that is off."});
  visit("brightness_cv", instrument.brightness_cv,
        Option{Role::instrument,
               "The relative standard deviation of a sample's brightness, if it is known."});
  visit("two_detectors", instrument.two_detectors,
        Option{Role::instrument, "A second detector reads the light that each mask rejects."});
  visit("min_exposure", instrument.min_exposure,
        Option{Role::limit,
               "The least that one mask can be shown for, in the unit of photons or exposure."});
  visit("exclude", instrument.exclude,
        Option{Role::unavailable,
               "Bins that no mask may open, or ranges of the axis written as LOW:HIGH.",
               Form::columns});
  visit("axis", instrument.axis,
        Option{Role::instrument, "Each bin's centre, unless fit is given them.", Form::places});
  visit("axis_unit", instrument.axis_unit,
        Option{Role::instrument,
               "The axis's unit, where the spectra do not give it. With 1/cm or nm, designs allow "
               "for a bench instrument."});
  visit("shift", instrument.shift,
        Option{Role::mask_instrument,
               "The standard deviation of the axis's error, in its unit. By default 1.5/cm for a "
               "bench instrument, else 0."});
  visit("blur", instrument.blur,
        Option{Role::instrument,
               "The full width by which lines may be broader or sharper than the references'. By "
               "default 5/cm for a bench instrument, else 0."});
  visit("tilt", instrument.tilt,
        Option{Role::instrument,
               "The relative standard deviation of the response at the ends of the axis. By "
               "default 0.07 for a bench instrument, else 0."});
  visit("dead_time", instrument.dead_time,
        Option{Role::instrument,
               "How long a detector is blind after each count, in the unit of photons or exposure. "
               "Counts are corrected for it."});
  visit("fluorescence_level", instrument.fluorescence_level,
        Option{Role::instrument,
               "The typical light of a smooth baseline, as a share of the signal. By default a "
               "classifier on a bench instrument allows for 0.06."});
}

void visit_fields(Instrument& instrument, auto&& visit) {
  visit_instrument(instrument, visit);
  visit("fluorescence", instrument.fluorescence,
        Option{Role::instrument,
               "The degree of that baseline, 2 by default. Given it, an unmixer measures the "
               "baseline, which takes that many masks and one."});
}

void visit_masks(SpectrumOptions& options, auto&& visit) {
  visit("n_masks", options.n_masks,
        Option{Role::size, "The number of masks. Reading every bin is the ideal spectrometer."});
  visit("method", options.method,
        Option{Role::method,
               "Our search, the recipe of Wang et al. (2013) for classes, or masks that open a "
               "random tenth of the bins."});
  visit("masks", options.masks,
        Option{Role::given,
               "Masks of 0 and 1 that you already have, to be used in place of designed ones.",
               Form::masks});
  visit(
      "shares", options.shares,
      Option{Role::given, "Those masks' shares of the exposure; equal by default.", Form::shares});
}

void visit_fields(SpectrumOptions& options, auto&& visit) {
  visit_masks(options, visit);
  visit_fields(options.instrument, visit);
  visit("closed_set", options.closed_set,
        Option{Role::model,
               "Every sample is in the library, so no light is spent on ruling out strangers."});
}

void visit_fields(SpectrumUnmixerOptions& options, auto&& visit) {
  visit_masks(options.design, visit);
  visit_instrument(options.design.instrument, visit);
  visit("nuisance", options.nuisance,
        Option{Role::model,
               "References that are present in mixtures but whose amounts are not wanted.",
               Form::names});
  visit("fluorescence", options.fluorescence,
        Option{Role::model,
               "The degree of an unknown smooth baseline to allow for, which takes that many masks "
               "and one."});
  visit("amounts", options.amounts,
        Option{Role::model,
               "Each substance's typical amount, at which the variance is minimised; 1 by default.",
               Form::numbers});
  visit("amount_unit", options.amount_unit,
        Option{Role::model,
               "With photons, whether an amount of 1 is the same light of every substance, or each "
               "reference as supplied. The latter is the command line's default."});
}

}  // namespace fewsense
