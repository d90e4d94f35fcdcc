#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "core/record.hpp"
#include "design/decoder.hpp"

namespace fewsense {

/// Fresh readings and their true answers, from a design's own model of its instrument.
struct Trials {
  Matrix readings;
  std::vector<int> labels;
  Matrix targets;
};

/// What a family tells the catalog about one of its estimators. The options of every task have
/// "method", of which "random" is the chance baseline, and a count, of which null reads everything.
struct Task {
  std::string_view name;
  Question question = Question::label;
  /// The option that holds the number of measurements, such as "n_masks".
  std::string_view count_option;
  /// The "method" that is the published one, if any.
  std::string_view published_method;
  Design (*fit)(const Examples& examples, const Record& options, const Context& context) = nullptr;
  std::shared_ptr<const Decoder> (*read_decoder)(const Record& record) = nullptr;
  /// Set where the rows are references, none of which can be held out.
  Trials (*simulate)(const Design& design, Index n_trials, const Context& context) = nullptr;
};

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
