// Choosing among candidates on held-out rows, for every family.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "evaluation/splits.hpp"

namespace fewsense {

/// A candidate's loss in each row that the tuning folds hold out, fold after fold.
struct HeldOutLoss {
  std::vector<double> rows;
  /// Whether these are squared errors. Otherwise they are cross-entropies, in nats.
  bool squared = false;

  double mean() const;
};

/// Five folds that keep subjects whole and cut a series into blocks.
class Validation {
 public:
  /// The last folds, which hold a series' end, serve for tuning: as many as it takes to test
  /// `enough_rows`, and at most `most_tuning_folds`.
  Validation(const Examples& examples, Index enough_rows, std::uint64_t seed,
             Index most_tuning_folds = 5);

  std::span<const Split> folds() const { return folds_; }
  std::span<const Split> tuning_folds() const { return folds().last(n_tuning_folds_); }
  /// The rows that they test, in the order of a `HeldOutLoss`.
  const std::vector<Index>& tested_rows() const { return tested_rows_; }
  /// A number that the row at this place among them shares with those not independent of it.
  Index cluster_of(Index place) const { return clusters_[tested_rows_[place]]; }
  void tune_on_last(Index n_folds);
  /// Says so if the folds could not be made as they should.
  void add_warnings(std::vector<std::string>& warnings) const;

  /// Whether the rival leads by more than its standard error, in which a subject or a stretch of a
  /// series counts once, plus 4 nats over all the rows, so that a handful cannot decide.
  bool clearly_beats(const HeldOutLoss& rival, const HeldOutLoss& simpler) const;

  /// The winner among candidates in rising order of complexity. Of those that are equally complex
  /// the least loss wins, and it replaces a simpler winner only by clearly beating it.
  template <class Candidate>
  Candidate winner(std::span<const Candidate> candidates, auto complexity_of) const {
    const Candidate* best = nullptr;
    for (auto next = candidates.begin(); next != candidates.end();) {
      const Candidate* rival = &*next;
      for (; next != candidates.end() && complexity_of(*next) == complexity_of(*rival); ++next) {
        if (next->loss.mean() < rival->loss.mean()) rival = &*next;
      }
      if (best == nullptr || clearly_beats(rival->loss, best->loss)) best = rival;
    }
    return *best;
  }
  template <class Candidate>
  Candidate winner(const std::vector<Candidate>& equally_complex) const {
    return winner(std::span(equally_complex), [](const Candidate&) { return 0; });
  }

 private:
  std::vector<Split> folds_;
  Index n_tuning_folds_ = 0;
  std::vector<Index> tested_rows_;
  /// By row: a number that it shares with the rows that are not independent of it.
  std::vector<Index> clusters_;
  std::string warning_;
};

/// Where the losses of a rising setting are least, each averaged with its neighbours to calm noise.
Index steadiest_least(std::span<const double> losses);

}  // namespace fewsense
