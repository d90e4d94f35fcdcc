#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"
#include "fewsense/summary.hpp"

namespace fewsense {

class Decoder;

/// A task and its options: all that is needed to make a design again from other rows.
struct Recipe {
  /// The estimator's name in snake case, such as "count_classifier".
  std::string task;
  /// A JSON object with the fields of the task's options struct. Those left out keep their
  /// defaults.
  std::string options = "{}";
};

/// What the instrument reads. Only the members of its kind are filled.
struct Measurements {
  enum class Kind : std::uint8_t { all_columns, sensors, masks, projections };

  Kind kind = Kind::all_columns;
  Index n_columns = 0;
  /// Column indices, most useful first.
  std::vector<Index> sensors;
  /// masks x columns, each 0 or 1.
  ByteMatrix masks;
  /// For spectra, each mask's share of the exposure.
  std::vector<double> shares;
  /// projections x columns.
  Matrix projections;

  Index count() const;
};

/// What a design's outputs are: class probabilities, target values, a whole field or signal,
/// topic amounts, or amounts of substances.
enum class Question : std::uint8_t { label, targets, field, topics, amounts };

struct Answers {
  /// samples x outputs. For classes these are probabilities.
  Matrix values;
  /// The standard deviations of `values`, if they were asked for.
  Matrix deviations;
  /// For classes, each sample's most probable.
  std::vector<int> labels;
  /// 0 where there is no answer: a spectrum that fits no reference, or a cascade that is unsure.
  std::vector<std::uint8_t> recognised;
  /// 0 where a sample is unlike those that the design knows. Its probabilities are then hedged, and
  /// its deviations widened.
  std::vector<std::uint8_t> familiar;
  /// 1 where a reading could not be believed, and was decoded as dead.
  std::vector<std::uint8_t> has_suspect;
};

/// A few measurements, and the decoder that turns their readings into an answer.
/// Its const methods may be called from several threads at once.
struct Design {
  Recipe recipe;
  std::uint64_t seed = 0;
  Question question = Question::label;
  Measurements measurements;
  std::shared_ptr<const Decoder> decoder;
  /// Empty if the columns had no names.
  std::vector<std::string> column_names;
  /// The names of the classes or targets; empty where outputs have none.
  std::vector<std::string> output_names;
  Summary summary;
  /// What the user should know before relying on it.
  std::vector<std::string> warnings;
  /// JSON documents kept with the design, by name, such as its "assessment".
  std::map<std::string, std::string> notes;

  Index n_readings() const;
  Index n_outputs() const;

  /// What the instrument would read from full-width rows: samples x readings.
  Matrix measure(const Data& rows, const Context& context = {}) const;
  /// The answers from readings alone. A NaN reading is a dead sensor.
  Answers decode(const Data& readings, const Context& context = {},
                 bool with_deviations = false) const;
  /// decode(measure(rows)).
  Answers predict(const Data& rows, const Context& context = {},
                  bool with_deviations = false) const;

  /// samples x readings: 1 where a reading is impossible, contradicts the others, or is stuck at
  /// one value through a run of rows.
  ByteMatrix suspects(const Data& readings, const Context& context = {}) const;
  /// 1 for each sample that has no suspect reading, and is like those that the design knows.
  std::vector<std::uint8_t> recognises(const Data& readings, const Context& context = {}) const;

  /// Keeps the measurements, and fits the decoder again. The rows are real readings of samples
  /// whose labels, targets or amounts are known. If it fails, the design is as it was.
  void recalibrate(Examples readings, const Context& context = {});

  std::string to_json() const;
  /// Replaces the file whole or not at all.
  void save(const std::filesystem::path& path) const;
};

/// Runs a task by name. Each family's header has the same with typed options.
Design fit(const Recipe& recipe, const Examples& examples, const Context& context = {});

Design load_design(const std::filesystem::path& path);
Design design_from_json(std::string_view text);

}  // namespace fewsense
