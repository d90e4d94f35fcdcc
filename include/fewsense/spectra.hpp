#pragma once

// Compressive spectroscopy: photons are counted through a few masks on a micromirror array.
//
// Through a mask that is shown for a share t of the exposure, a spectrum s gives a Poisson count
// of mean
//
//   (photons or exposure) · t · (brightness · Σ_j pass_j (s_j + background_j) + dark),
//
// where pass_j is 1 for an open bin and `leakage` for a closed one. A real instrument also shifts,
// blurs and tilts s by amounts that nobody knows, and samples add a baseline.

#include <optional>
#include <span>
#include <string>

#include "fewsense/cascade.hpp"
#include "fewsense/design.hpp"

namespace fewsense {

/// Exactly one of `photons` and `exposure` must be set.
struct Instrument {
  /// Spectra are shapes, each scaled to sum to 1, and this many signal photons would pass an open
  /// mask in the whole exposure.
  std::optional<double> photons;
  /// Spectra are calibrated count rates, and this is the whole exposure in their unit of time.
  std::optional<double> exposure;
  /// Light that passes the mask, in the scaled spectra's units: a value for each bin, or one for
  /// all.
  std::vector<double> background;
  /// Counts that do not depend on the mask, for each detector, in the scaled spectra's units.
  double dark = 0;
  /// The fraction of a bin's light that reaches a detector from which its mirrors are turned away.
  double leakage = 0;
  /// The standard deviation of a sample's brightness, which is gamma with mean 1. If it is not set,
  /// classes are told apart by the ratios between readings, so that any brightness is read, and
  /// errors are predicted for 0.32.
  std::optional<double> brightness_cv;
  /// A second detector reads what each mask rejects. Its readings follow all of the first's.
  bool two_detectors = false;
  /// The least that a mask can be shown for, in the unit of `photons` or `exposure`.
  double min_exposure = 0;
  /// Bins that no mask may open.
  std::vector<Index> exclude;
  /// Each bin's centre; their numbers if empty. With the unit "1/cm" or "nm", the next four are a
  /// bench instrument's unless they are set. Otherwise they are 0.
  std::vector<double> axis;
  std::optional<std::string> axis_unit;
  /// How far the instrument may be from the references, as standard deviations: of the axis, of a
  /// full width by which lines are broader or sharper, and of the response at the ends of the axis.
  std::optional<double> shift;
  std::optional<double> blur;
  std::optional<double> tilt;
  /// How long a detector is blind after each count, in the unit of `photons` or `exposure`. Counts
  /// are corrected for it only if it is set.
  std::optional<double> dead_time;
  /// The degree of a smooth baseline, and its typical light as a share of the signal. A classifier
  /// on a bench instrument allows for a little unless the level is set.
  std::optional<Index> fluorescence;
  std::optional<double> fluorescence_level;
};

/// `gradient` is the recipe of Wang et al. (2013), for classes only. `random` opens a tenth of the
/// bins.
enum class SpectrumMethod : std::uint8_t { automatic, gradient, random };

struct SpectrumOptions {
  /// If not set, the ideal spectrometer: every bin for the whole exposure, with no dark counts.
  std::optional<Index> n_masks = 5;
  SpectrumMethod method = SpectrumMethod::automatic;
  Instrument instrument;
  /// Masks to use in place of designed ones, masks x bins. Their number replaces `n_masks`.
  Matrix masks;
  /// The given masks' shares of the exposure, in any unit; equal if empty.
  std::vector<double> shares;
  /// For a classifier: every sample is in the library, so no light is spent on strangers.
  bool closed_set = false;
};

/// What an amount of 1 is, where the instrument has `photons`: that many photons of any substance,
/// or its reference as supplied, of which an average one gives that many.
enum class AmountUnit : std::uint8_t { light, references };

struct SpectrumUnmixerOptions {
  SpectrumOptions design;
  /// Names of references that are present in samples but whose amounts are not wanted.
  std::vector<std::string> nuisance;
  /// The degree of a smooth baseline whose coefficients are unknown amounts too.
  std::optional<Index> fluorescence;
  /// Typical amounts, one for each substance, at which the variance is minimised; all 1 if empty.
  std::vector<double> amounts;
  AmountUnit amount_unit = AmountUnit::light;
};

/// Masks and shares that tell the labelled spectra apart. Rows with one label are replicates.
/// Classes are equally likely beforehand. Readings that fit no reference, or might as well be a
/// stranger's, are not `recognised`. Their label is the nearest match, and their probabilities are
/// all but equal.
///
/// A mask's gain is the log of the factor by which it lowers the error bound.
Design design_spectrum_classifier(const Examples& examples, const SpectrumOptions& options,
                                  const Context& context = {});

/// Masks and shares that minimise the summed variance of the amounts of the spectra in a mixture.
/// Rows with one label are averaged; without labels each row is a substance. With `targets` the
/// rows are calibration mixtures of those amounts, of which an average one gives `photons`. Masks
/// beyond one for each unknown also look for contaminants.
///
/// A mask's gain is the log of the factor by which it lowers that sum if every amount is known
/// beforehand to within its typical size.
Design design_spectrum_unmixer(const Examples& examples, const SpectrumUnmixerOptions& options,
                               const Context& context = {});

/// A cascade that chooses each mask, from a bank designed for it, and each exposure from what it
/// has counted so far. `options` give the instrument, and the fixed design that it is compared
/// with. The bank is in `Measurements::masks`, and `Design::measure` gives each mask's count rate.
/// Given an `error_rate`, a run whose counts fit no reference ends unsure.
Design design_spectrum_cascade(const Examples& examples, const SpectrumOptions& options,
                               const CascadeOptions& cascade, const Context& context = {});

/// What the instrument might read from each spectrum, with a random brightness, drift and noise.
/// `Design::measure` gives the mean.
Matrix simulate_readings(const Design& design, const Data& spectra, const Context& context = {});

/// A classifier's simulated error rate, with `total` in place of the design's photons or exposure.
/// Classes count equally. It is that on the labelled samples or, if there are none, as the
/// summary's `error_rate` was found.
double expected_error(const Design& design, const Examples& samples = {},
                      std::optional<double> total = {}, const Context& context = {});

/// The photons or exposure at which `expected_error` falls to `error_rate`, to within about 2%.
double total_for_error(const Design& design, double error_rate, const Examples& samples = {},
                       const Context& context = {});

/// The photons or exposure at which a classifier names only that share of simulated strangers.
double total_for_strangers(const Design& design, double stranger_rate, const Context& context = {});

/// An unmixer's amounts, samples x outputs, as each substance's share of their light.
Matrix shares_of_light(const Design& design, Matrix amounts);

/// How several spectra are brought onto one axis.
struct AxisOptions {
  /// The range to keep. It is cut to what all the axes cover.
  std::optional<double> low;
  std::optional<double> high;
  /// The number of equal bins. If not set, axes that agree are kept, and others get equal bins as
  /// wide as the coarsest's.
  std::optional<Index> bins;
};

/// The rising centres of the bins. An axis holds its bins' centres, rising or falling, and bins
/// meet half way. `names` identify the axes in refusals.
std::vector<double> common_axis(const std::vector<std::vector<double>>& axes,
                                const std::vector<std::string>& names,
                                const AxisOptions& options = {});

/// Moves counts, rows x bins of `from`, into the bins of `to`, each in proportion to its overlap.
/// Counts outside `to` are dropped, and bins outside `from` get none.
Matrix resample(const Matrix& counts, std::span<const double> from, std::span<const double> to);

/// The mean of rows x bins, as of several blanks for an instrument's background.
std::vector<double> mean_spectrum(Matrix spectra);

}  // namespace fewsense
