#include "spectra/posterior.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::spectra {

void flatten(std::span<double> probabilities) {
  for (double& chance : probabilities) {
    chance = std::lerp(1 / double(probabilities.size()), chance, 1e-9);
  }
}

PosteriorDecoder::PosteriorDecoder(const ClassModel& given)
    : CountDecoder(given, std::clamp<Index>(given.n_classes, 0, max_classes)),
      labels_(given.labels),
      n_classes_(given.n_classes),
      strangers_(given.strangers),
      least_support_(given.least_support),
      doubts_(given.doubts),
      evidence_(choose_evidence()),
      n_terms_(std::visit([](const auto& evidence) { return evidence.n_terms(); }, evidence_)),
      light_(std::ssize(labels_), in_whole_vectors(given.counts.cols())),
      dark_(given.offsets),
      brightness_(brightness_range(given.instrument)) {
  as_eigen(light_).leftCols(given.counts.cols()) = as_eigen(given.counts);
  dark_.resize(light_.cols());
  if (!strangers_.empty()) stranger_evidence_.emplace(model(), strangers_);
}

PosteriorDecoder::Evidence PosteriorDecoder::choose_evidence() {
  require(std::ssize(labels_) == model().counts.rows() &&
              (strangers_.empty() || strangers_.cols() == model().counts.cols()),
          "the decoder's labels or strangers do not match its counts");
  require(std::ranges::min(model().counts) >= 0 && std::ranges::min(model().offsets) >= 0,
          "a classifier's mean counts cannot be negative");
  for (const double count : strangers_) require_between("a stranger's count", count, 0, 1e30);
  require_between("least_support", least_support_, -1e30, 1e30);
  require(doubts_.empty() || std::ssize(doubts_) == n_classes_,
          "the decoder's doubts do not match its classes");
  for (const double doubt : doubts_) require_between("a doubt", doubt, 0, 0.5);
  const std::vector<double> log_shares = log_class_shares(labels_, n_classes_);
  if (!strangers_.empty()) reach(strangers_);
  if (!is_poisson() || !strangers_.empty()) return EffectsEvidence(model(), labels_, log_shares);
  if (brightness_shape(model().instrument) > 0 && std::ranges::min(model().offsets) > 0) {
    return DarkEvidence(model(), labels_, log_shares);
  }
  return ClosedEvidence(model(), reachable(), log_shares);
}

ClassModel PosteriorDecoder::class_model() const {
  return {model(), labels_, n_classes_, strangers_, least_support_, doubts_};
}

double PosteriorDecoder::cost() const {
  const Index size = 1 + model().n_effects;
  const Index per_term = std::holds_alternative<ClosedEvidence>(evidence_) ? 1
                         : std::holds_alternative<DarkEvidence>(evidence_) ? 8
                                                                           : 6 + size * size / 4;
  return double(n_readings() * (n_terms_ * per_term + strangers_.rows() + 40));
}

Index PosteriorDecoder::workspace_size() const {
  return n_classes_ + light_.cols() + n_terms_ +
         std::visit([](const auto& evidence) { return evidence.workspace_size(); }, evidence_) +
         (stranger_evidence_ ? stranger_evidence_->workspace_size() : 0);
}

bool PosteriorDecoder::fits_exactly(std::span<const double> counts,
                                    std::span<const double> terms) const {
  const ReferenceCounts likeliest{.light = &light_(argmax(terms) % light_.rows(), 0),
                                  .dark = dark_.data(),
                                  .has_dark = dark_[0] > 0,
                                  .least_brightness = brightness_.least,
                                  .most_brightness = brightness_.most,
                                  .tolerance = model().tolerance};
  return dispatch([&](auto isa) { return counts_fit(isa, counts, likeliest); });
}

// No counts at all is no answer, unless one of the references is itself dark.
bool PosteriorDecoder::lacks_light(std::span<const double> counts,
                                   std::span<const double> terms) const {
  return std::ranges::none_of(counts, [](double count) { return count > 0; }) &&
         as_vector(light_.row(argmax(terms) % light_.rows())).sum() > 0;
}

void PosteriorDecoder::sum_classes(std::span<const double> chances,
                                   std::span<double> values) const {
  std::ranges::fill(values, 0);
  for (std::size_t first = 0; first < chances.size(); first += labels_.size()) {
    for (std::size_t k = 0; k < labels_.size(); ++k) values[labels_[k]] += chances[first + k];
  }
  if (doubts_.empty()) return;
  const double even = 1 / double(n_classes_);
  const double share = doubts_[argmax(values)] / (1 - even);
  for (double& chance : values) chance = std::lerp(chance, even, share);
}

Support PosteriorDecoder::support(std::span<const double> readings, std::span<double> probabilities,
                                  std::span<double> workspace) const {
  const auto padded = take(workspace, light_.cols());
  const auto counts = padded.first(n_readings());
  const auto terms = take(workspace, n_terms_);
  std::ranges::fill(padded, NAN);
  find_photons(readings, counts);
  const auto score = [&]<class Kind>(const Kind& evidence) {
    if constexpr (std::is_same_v<Kind, EffectsEvidence>) {
      return evidence.score(*this, counts, terms, workspace);
    } else {
      evidence.score(counts, terms, workspace);
      return fits_exactly(padded, terms);
    }
  };
  const bool fits = std::visit(score, evidence_) && !lacks_light(counts, terms);
  const double log_sum = softmax(terms);
  sum_classes(terms, probabilities);
  if (!fits) return {-HUGE_VAL};
  if (!stranger_evidence_) return {HUGE_VAL};
  const auto nearest = light_.row(argmax(terms) % light_.rows());
  double planned = least_count;
  double seen = 1;
  for (Index i = 0; i < n_readings(); ++i) {
    if (std::isnan(counts[i])) continue;
    planned += nearest[i] + dark_[i];
    seen += counts[i];
  }
  return {
      log_sum - std::log(double(n_classes_)) - stranger_evidence_->score(*this, counts, workspace),
      settings.strangers.evidence_per_dimming * std::log(std::max(1.0, planned / (2 * seen)))};
}

bool PosteriorDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                  std::span<double>, std::span<double> workspace) const {
  const bool recognised = support(readings, values, workspace).reaches(least_support_);
  if (!recognised) flatten(values);
  return recognised;
}

void PosteriorDecoder::decode_closed(MatrixView<const double> counts, Index first,
                                     Answers& answers) const {
  Matrix terms = Matrix::unset(counts.rows, n_terms_);
  std::get<ClosedEvidence>(evidence_).score(counts.block(0, 0, counts.rows, n_readings()), terms);
  for (Index row = 0; row < counts.rows; ++row) {
    answers.recognised[first + row] = std::uint8_t(fits_exactly(counts.row(row), terms.row(row)) &&
                                                   !lacks_light(counts.row(row), terms.row(row)));
  }
  softmax_rows(terms.view());
  for (Index row = first; row < first + counts.rows; ++row) {
    sum_classes(terms.row(row - first), answers.values.row(row));
    if (answers.recognised[row] == 0) flatten(answers.values.row(row));
  }
}

void PosteriorDecoder::decode_block(const Data& readings, Index begin, Index end,
                                    Answers& answers) const {
  TileReader tiles(readings);
  const auto rows = tiles.read(begin, 0, end - begin, n_readings());
  Matrix counts(rows.rows, light_.cols(), NAN);
  for (Index row = 0; row < rows.rows; ++row) {
    answers.has_suspect[begin + row] = std::uint8_t(find_photons(rows.row(row), counts.row(row)));
  }
  if (std::holds_alternative<ClosedEvidence>(evidence_)) {
    decode_closed(counts, begin, answers);
  } else {
    std::vector<double> workspace(workspace_size());
    for (Index row = begin; row < end; ++row) {
      answers.recognised[row] =
          std::uint8_t(decode_one(rows.row(row - begin), answers.values.row(row), {}, workspace));
    }
  }
  std::copy_n(&answers.recognised[begin], end - begin, &answers.familiar[begin]);
}

std::shared_ptr<const Decoder> PosteriorDecoder::read(const Record& record) {
  return std::make_shared<PosteriorDecoder>(record.as<ClassModel>());
}

}  // namespace fewsense::spectra
