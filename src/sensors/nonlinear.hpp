// The searches that see what a nonlinear decoder sees: pruning a network, which suits many
// sensors, and exchanges by trees' gains, which suit few.
#pragma once

#include <vector>

#include "learning/targets.hpp"
#include "sensors/pool.hpp"

namespace fewsense::sensors {

/// A pool's rows as the sensors would read them, and what is asked of each.
struct SearchRows {
  /// If `ranked`, each cell becomes its rank in its column.
  SearchRows(const Pool& pool, bool ranked);

  /// Keeps only a sample of this many rows, if there are more.
  void thin_to(Index most_rows, Stream stream);

  /// rows x the pool's columns, standardised, with the known noise added.
  FloatMatrix cells;
  Targets targets;
  /// How much each row counts. Their mean is 1.
  std::vector<float> weights;
};

/// Trains a network on all the pool's columns, and drops those that it needs least until a design
/// is left. `start` is any design that keeps the limits; its first `n_kept` devices stay.
Devices prune_network(const Pool& pool, SearchRows rows, const Devices& start, Index n_kept);

/// Takes the best of some designs, and exchanges its devices, but for the first `n_kept`, which all
/// the designs share.
Ranking exchange_by_trees(const Pool& pool, SearchRows rows, std::span<const Devices> starts,
                          Index n_kept);

/// Whether the folds have rows enough for these searches to beat a linear one.
bool can_search_nonlinearly(const Problem& problem);

/// Prunes a network, and if the sensors are few goes on to exchanges, from its design or `start`.
/// If they are many, the design is not ranked, and has no gains.
/// What the folds found, if it is in the pool, saves few sensors the pruning.
Ranking search_nonlinearly(const Pool& pool, const Devices& start, bool ranked = false,
                           std::span<const Devices> found_in_folds = {});

}  // namespace fewsense::sensors
