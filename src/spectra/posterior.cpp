#include "spectra/posterior.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::spectra {

PosteriorDecoder::PosteriorDecoder(CountModel given, std::vector<int> labels, Index n_classes)
    : CountDecoder(std::move(given)),
      labels_(std::move(labels)),
      n_classes_(n_classes),
      evidence_(choose_evidence()),
      n_terms_(std::ssize(labels_) *
               std::max<Index>(1, std::ssize(brightness_prior(model().instrument)))),
      light_(std::ssize(labels_), in_whole_vectors(model().counts.cols())),
      dark_(model().offsets),
      brightness_(brightness_range(model().instrument)) {
  as_eigen(light_).leftCols(model().counts.cols()) = as_eigen(model().counts);
  dark_.resize(light_.cols());
}

PosteriorDecoder::Evidence PosteriorDecoder::choose_evidence() const {
  require(std::ssize(labels_) == model().counts.rows(),
          "the decoder's labels do not match its counts");
  const std::vector<double> log_shares = log_class_shares(labels_, n_classes_);
  if (brightness_shape(model().instrument) > 0 && std::ranges::min(model().offsets) > 0) {
    return DarkEvidence(model(), labels_, log_shares);
  }
  return ClosedEvidence(model(), reachable(), log_shares);
}

Index PosteriorDecoder::workspace_size() const {
  return light_.cols() + n_terms_ +
         std::visit([](const auto& evidence) { return evidence.workspace_size(); }, evidence_);
}

// The readings, with NaN for those that are no evidence and in the padding.
void PosteriorDecoder::keep_evidence(std::span<const double> readings,
                                     std::span<double> counts) const {
  constexpr double none = std::numeric_limits<double>::quiet_NaN();
  for (std::size_t i = 0; i < readings.size(); ++i) {
    counts[i] = reachable()[i] > 0 ? readings[i] : none;
  }
  std::ranges::fill(counts.subspan(readings.size()), none);
}

bool PosteriorDecoder::fits(std::span<const double> counts, std::span<const double> terms) const {
  const ReferenceCounts likeliest{.light = &light_(argmax(terms) % light_.rows(), 0),
                                  .dark = dark_.data(),
                                  .has_dark = dark_[0] > 0,
                                  .least_brightness = brightness_.least,
                                  .most_brightness = brightness_.most,
                                  .tolerance = model().tolerance};
  return dispatch([&](auto isa) { return counts_fit(isa, counts, likeliest); });
}

void PosteriorDecoder::sum_classes(std::span<const double> chances, bool recognised,
                                   std::span<double> values) const {
  std::ranges::fill(values, recognised ? 0 : 1 / double(n_classes_));
  for (std::size_t first = 0; recognised && first < chances.size(); first += labels_.size()) {
    for (std::size_t k = 0; k < labels_.size(); ++k) values[labels_[k]] += chances[first + k];
  }
}

bool PosteriorDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                  std::span<double>, std::span<double> workspace) const {
  const auto counts = take(workspace, light_.cols());
  const auto terms = take(workspace, 1, n_terms_);
  keep_evidence(readings, counts);
  std::visit(
      [&](const auto& evidence) {
        evidence.score(counts.first(n_readings()), terms.row(0), workspace);
      },
      evidence_);
  const bool recognised = fits(counts, terms.row(0));
  softmax_rows(terms);
  sum_classes(terms.row(0), recognised, values);
  return recognised;
}

void PosteriorDecoder::decode_block(const Data& readings, Index begin, Index end,
                                    Answers& answers) const {
  const auto* const closed = std::get_if<ClosedEvidence>(&evidence_);
  if (closed == nullptr) {
    CountDecoder::decode_block(readings, begin, end, answers);
    return;
  }
  TileReader tiles(readings);
  const auto rows = tiles.read(begin, 0, end - begin, n_readings());
  Matrix terms = Matrix::unset(rows.rows, n_terms_);
  closed->score(rows, terms);
  Matrix counts = Matrix::unset(rows.rows, light_.cols());
  for (Index row = 0; row < rows.rows; ++row) keep_evidence(rows.row(row), counts.row(row));
  for (Index row = 0; row < rows.rows; ++row) {
    answers.recognised[begin + row] = std::uint8_t(fits(counts.row(row), terms.row(row)));
  }
  softmax_rows(terms.view());
  for (Index row = begin; row < end; ++row) {
    sum_classes(terms.row(row - begin), answers.recognised[row] != 0, answers.values.row(row));
  }
}

Record PosteriorDecoder::write() const {
  Record record = Record::of(model());
  record.set("labels", labels_);
  record.set("n_classes", n_classes_);
  return record;
}

std::shared_ptr<const Decoder> PosteriorDecoder::read(const Record& record) {
  return std::make_shared<PosteriorDecoder>(record.as<CountModel>(),
                                            record.get<std::vector<int>>("labels"),
                                            record.get<Index>("n_classes"));
}

}  // namespace fewsense::spectra
