#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "core/record.hpp"
#include "design/decoder.hpp"
#include "design/options.hpp"

namespace fewsense {

constexpr std::array<std::string_view, 5> names_of(Question) {
  return {"label", "targets", "field", "topics", "amounts"};
}

constexpr std::array<std::string_view, 4> names_of(Measurements::Kind) {
  return {"all_columns", "sensors", "masks", "projections"};
}

/// Fresh readings and their true answers, from a design's own model of its instrument.
struct Trials {
  Matrix readings;
  std::vector<int> labels;
  Matrix targets;
};

/// What a family tells the catalog about one of its estimators.
struct Task {
  std::string_view name;
  /// "sensors", "counts", "spectra" or "projections".
  std::string_view family;
  Question question = Question::label;
  Measurements::Kind measures = Measurements::Kind::sensors;
  /// One has `Role::size` and one `Role::method`. A cascade lists only those that it adds.
  std::vector<OptionSpec> options;
  /// For a cascade, the task of its fixed design, whose options it takes too.
  std::string_view fixed_task;
  /// What `Summary::gains` are.
  std::string_view gain_unit;
  /// The methods that are the baselines.
  std::string_view chance_method = "random";
  std::string_view published_method;
  /// The published method chooses its own size, if given none.
  bool published_needs_no_size = false;
  /// It takes far longer than ours, so a report leaves it out unless asked.
  bool published_is_slow = false;
  Design (*fit)(const Examples& examples, const Record& options, const Context& context) = nullptr;
  std::shared_ptr<const Decoder> (*read_decoder)(const Record& record) = nullptr;
  /// Set where the rows are references, none of which can be held out.
  Trials (*simulate)(const Design& design, Index n_trials, const Context& context) = nullptr;
  /// Rewrites the task's own parts of a file of format 1, in place: see design/migration.hpp.
  void (*migrate_format_1)(Record& file) = nullptr;
  /// The design with its decoder fitted again to real readings, whose shapes have been checked.
  Design (*refit)(const Design& design, const Examples& readings, const Context& context) = nullptr;

  /// The first option that has the role, if any.
  const OptionSpec* option(Role role) const;
};

/// For `Task::refit`: the design with the decoder and warnings of one that reads its readings
/// whole.
Design with_decoder_of(Design design, Design of_readings);

/// `Task::fit` for a function with typed options.
template <class Options, Design (*design)(const Examples&, const Options&, const Context&)>
Design fit_with(const Examples& examples, const Record& options, const Context& context) {
  return design(examples, options.as_options<Options>(), context);
}

/// Checks the examples' shapes, and returns a design that has its recipe, seed, names and warnings
/// about small classes. The caller adds the measurements and the decoder.
Design begin_design(std::string_view task, const Record& options, Question question,
                    const Examples& examples, const Context& context);

}  // namespace fewsense
