#pragma once

#include "cascade/sensor_decoder.hpp"
#include "fewsense/sensors.hpp"

namespace fewsense::cascade {

/// A cascade before held-out rows have set its blend and its rule for stopping.
struct Draft {
  Design fixed;
  SensorModel model;
};

/// Makes the fixed design, groups its sensors into stages, and learns to answer from some of them.
Draft draft_cascade(const Examples& examples, const SensorClassifierOptions& fixed,
                    const CascadeOptions& options, const Context& context);

/// What a fixed design reads from the rows, with its sensors' known noise added.
Matrix noisy_readings(const Design& fixed, const SensorOptions& options, const Data& rows,
                      const Context& context);

/// The numbers of stages, rising, after which one walk is looked at: about `count`, drawn so that
/// they cover the early stages most closely.
std::vector<Index> checkpoints(Index n_stages, Index count, Random& random);

/// Reads the sample's stages in their best order, and calls `look` at each of the checkpoints.
template <class Look>
void walk_through(Walk& walk, std::span<const double> sample, std::span<const Index> stops,
                  Look look) {
  walk.start();
  for (const Index stop : stops) {
    while (walk.n_stages_read() < stop) {
      walk.read_from(walk.choose(std::numeric_limits<double>::infinity()).stage, sample);
    }
    look();
  }
}

}  // namespace fewsense::cascade
