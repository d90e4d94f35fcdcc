#include "spectra/rehearsal.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/sampling.hpp"
#include "spectra/simulator.hpp"

namespace fewsense::spectra {
namespace {

/// A stored table, which a damaged file may lack.
const Matrix& of_shape(const Matrix& table, Index rows, Index cols) {
  require(table.rows() == rows && table.cols() == cols,
          "the design's folds do not match its references");
  for (const double cell : table) require_between("a value of the design's folds", cell, 0, 1e30);
  return table;
}

Labelled flagged_rows(const Labelled& counts, std::span<const double> flags) {
  std::vector<Index> rows = index_range(std::ssize(flags));
  std::erase_if(rows, [&](Index row) { return flags[row] == 0; });
  require(!rows.empty(), "one of the design's folds has no rows");
  return take_rows(counts, rows);
}

void add_trials(const Rehearsal& rehearsal, Index n_trials, Stream stream, const Context& context,
                Confusion& confusion) {
  const Index n_classes = confusion.named.rows();
  const PosteriorDecoder decoder(rehearsal.model, rehearsal.labels, n_classes);
  const auto members = rows_by_class(rehearsal.samples.labels, n_classes);
  const double affordable = std::max(2e3, 4e3 * double(n_trials) / decoder.cost());
  const Index each = block_count(Index(std::min(double(n_trials), affordable)), n_classes);
  const Index blocks_each = std::max<Index>(1, 16 / n_classes);
  const Index n_blocks = blocks_each * n_classes;
  Matrix named(n_blocks, n_classes);
  Matrix belief(n_blocks, n_classes);
  parallel_for(context, n_blocks, [&](Index block) {
    const std::vector<Index>& rows = members[block / blocks_each];
    if (rows.empty()) return;
    std::vector<double> counts(decoder.n_readings());
    std::vector<double> probabilities(n_classes);
    std::vector<double> workspace(decoder.workspace_size());
    std::vector<double> n_named(n_classes);
    std::vector<double> believed(n_classes);
    for (Index trial = block % blocks_each; trial < each; trial += blocks_each) {
      Random random(stream.at(block / blocks_each).at(trial));
      draw_counts(rehearsal.samples.rows.row(rows[random.below(std::ssize(rows))]),
                  decoder.model().offsets, decoder.simulated_shape(), random, counts);
      if (!decoder.decode_one(counts, probabilities, {}, workspace)) continue;
      ++n_named[argmax(probabilities)];
      as_vector(believed) += as_vector(probabilities);
    }
    std::ranges::copy(n_named, &named(block, 0));
    std::ranges::copy(believed, &belief(block, 0));
  });
  for (Index block = 0; block < n_blocks; ++block) {
    as_vector(confusion.named.row(block / blocks_each)) += as_vector(named.row(block));
    as_vector(confusion.belief.row(block / blocks_each)) += as_vector(belief.row(block));
  }
  for (Index label = 0; label < n_classes; ++label) {
    if (!members[label].empty()) confusion.n_trials[label] += double(each);
  }
}

}  // namespace

CountModel class_model(const Instrument& instrument, Labelled counts, std::vector<double> dark) {
  CountModel model{.instrument = instrument, .offsets = std::move(dark)};
  model.tolerance = replicate_tolerance(counts, model.tolerance);
  model.counts = std::move(counts.rows);
  return model;
}

void store_folds(const Labelled& light, const Instrument& instrument,
                 const std::vector<Split>& folds, const std::vector<Measurements>& masks,
                 Design& design) {
  const Index n_folds = std::ssize(folds);
  const Index n_rows = light.rows.rows();
  Matrix& trained = design.summary.spectra.folds.trained = Matrix(n_folds, n_rows);
  Matrix& tested = design.summary.spectra.folds.tested = Matrix(n_folds, n_rows);
  for (Index fold = 0; fold < n_folds; ++fold) {
    for (const Index row : folds[fold].train) trained(fold, row) = 1;
    for (const Index row : folds[fold].test) tested(fold, row) = 1;
  }
  // Every fold of an ideal spectrometer counts what the decoder holds already.
  if (design.measurements.kind != Measurements::Kind::masks) return;
  Matrix& counts = design.summary.spectra.folds.counts =
      Matrix(n_folds * n_rows, design.n_readings());
  Matrix& dark = design.summary.spectra.folds.dark = Matrix(n_folds, design.n_readings());
  for (Index fold = 0; fold < n_folds; ++fold) {
    std::ranges::copy(counts_through(instrument, masks[fold], light.rows),
                      &counts(fold * n_rows, 0));
    std::ranges::copy(dark_counts(instrument, masks[fold]), &dark(fold, 0));
  }
}

std::vector<Rehearsal> rehearsals_of(const Design& design) {
  const auto& decoder = decoder_as<PosteriorDecoder>(design, "a spectrum classifier");
  const CountModel& model = decoder.model();
  Labelled counts{model.counts, decoder.labels()};
  const ReplicateFolds& folds = design.summary.spectra.folds;
  if (folds.tested.empty()) return {{model, decoder.labels(), counts}};

  const Index n_folds = folds.tested.rows();
  require_between("the number of the design's folds", double(n_folds), 1, 10);
  const Index n_rows = model.counts.rows();
  const Index width = model.counts.cols();
  const Matrix& trained = of_shape(folds.trained, n_folds, n_rows);
  const Matrix& tested = of_shape(folds.tested, n_folds, n_rows);
  const bool masked = design.measurements.kind == Measurements::Kind::masks;
  const Matrix none;
  const Matrix& all = masked ? of_shape(folds.counts, n_folds * n_rows, width) : none;
  const Matrix& all_dark = masked ? of_shape(folds.dark, n_folds, width) : none;
  std::vector<Rehearsal> rehearsals;
  for (Index fold = 0; fold < n_folds; ++fold) {
    std::vector<double> dark = model.offsets;
    if (masked) {
      counts.rows = Matrix(all.view().row_range(fold * n_rows, (fold + 1) * n_rows));
      std::ranges::copy(all_dark.row(fold), dark.begin());
    }
    const Labelled references = flagged_rows(counts, trained.row(fold));
    rehearsals.push_back({class_model(model.instrument, references, dark), references.labels,
                          flagged_rows(counts, tested.row(fold))});
  }
  return rehearsals;
}

double Confusion::error_rate() const {
  double sum = 0;
  double n_classes = 0;
  for (Index label = 0; label < named.rows(); ++label) {
    if (n_trials[label] == 0) continue;
    sum += 1 - named(label, label) / n_trials[label];
    ++n_classes;
  }
  return sum / n_classes;
}

Confusion simulate_confusion(const std::vector<Rehearsal>& rehearsals, Index n_classes,
                             Index n_trials, const Context& context) {
  Confusion confusion{Matrix(n_classes, n_classes), Matrix(n_classes, n_classes),
                      std::vector<double>(n_classes)};
  const Stream stream(context.seed, "spectral trials");
  for (Index number = 0; number < std::ssize(rehearsals); ++number) {
    add_trials(rehearsals[number], n_trials / std::ssize(rehearsals), stream.at(number), context,
               confusion);
  }
  return confusion;
}

}  // namespace fewsense::spectra
