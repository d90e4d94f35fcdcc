#include "fewsense/evaluation.hpp"

#include <nanobind/stl/function.h>

#include "assessment/fields.hpp"
#include "convert.hpp"
#include "fewsense/scores.hpp"

namespace fewsense {
namespace {

// Options and results cross as JSON, as a design's do.
CurveOptions parsed_options(std::string_view json, JobRunner runner) {
  const Record given = Record::parse(json);
  CurveOptions options;
  options.runner = std::move(runner);
  const auto read = [&]<class T>(const Record& from, std::string_view key, T& value) {
    if (from.has(key)) value = from.get<T>(key);
    return from.has(key);
  };
  read(given, "n_splits", options.n_splits);
  read(given, "against", options.against);
  read(given, "values", options.values);
  read(given, "target", options.target);
  read(given, "metric", options.metric);
  read(given, "groups_source", options.groups_source);
  read(given, "published", options.published);
  if (!given.has("existing")) return options;
  using Kind = Measurements::Kind;
  const Record parts = given.at("existing");
  Measurements& existing = options.existing.emplace();
  if (read(parts, "sensors", existing.sensors)) existing.kind = Kind::sensors;
  if (read(parts, "masks", existing.masks)) existing.kind = Kind::masks;
  if (read(parts, "projections", existing.projections)) existing.kind = Kind::projections;
  read(parts, "shares", existing.shares);
  return options;
}

template <class Subject>
void bind_assess(nb::module_& module) {
  module.def(
      "assess",
      [](Subject& subject, const Examples& examples, std::string_view options, JobRunner runner,
         const Context& context) {
        return assess(subject, examples, parsed_options(options, std::move(runner)), context)
            .to_json();
      },
      "subject"_a, "examples"_a, "options"_a, "runner"_a.none(), "context"_a, ReleaseGil());
}

void bind_scores(nb::module_& module) {
  module.def(
      "accuracy",
      [](const std::vector<int>& labels, const std::vector<int>& predicted,
         const std::vector<double>& weights) { return accuracy(labels, predicted, weights); },
      "labels"_a, "predicted"_a, "weights"_a);
  module.def(
      "confusion_matrix",
      [](const std::vector<int>& labels, const std::vector<int>& predicted, Index n_classes) {
        return confusion_matrix(labels, predicted, n_classes);
      },
      "labels"_a, "predicted"_a, "n_classes"_a);
  module.def("predictive_log_likelihood", predictive_log_likelihood, "amounts"_a, "components"_a,
             "held_out"_a, "context"_a, ReleaseGil());
  module.def("topic_divergence", topic_divergence, "reference"_a, "estimate"_a);
  module.def(
      "class_error_bounds",
      [](double information, const std::vector<double>& class_weights) {
        const ErrorBounds bounds = class_error_bounds(information, class_weights);
        return std::pair(bounds.least, bounds.most);
      },
      "information"_a, "class_weights"_a);
  module.def("least_squared_error", least_squared_error, "information"_a, "entropy"_a,
             "n_dimensions"_a);
}

}  // namespace

void bind_evaluation(nb::module_& module) {
  module.def(
      "evaluate",
      [](const Design& design, const Examples& examples, const Context& context,
         std::string_view metric) { return evaluate(design, examples, context, metric).to_json(); },
      "design"_a, "examples"_a, "context"_a, "metric"_a, ReleaseGil());
  module.def(
      "explain",
      [](const Design& design, const Examples& examples, const Context& context) {
        return explain(design, examples, context).to_json();
      },
      "design"_a, "examples"_a, "context"_a, ReleaseGil());
  module.def(
      "assess_recalibration",
      [](const Design& design, const Examples& readings, const Context& context) {
        return assess_recalibration(design, readings, context).to_json();
      },
      "design"_a, "readings"_a, "context"_a, ReleaseGil());
  bind_assess<Design>(module);
  bind_assess<const Recipe>(module);
  module.def(
      "curves",
      [](const Recipe& recipe, const Examples& examples, std::string_view options, JobRunner runner,
         const Context& context) {
        return Record::of(
                   curves(recipe, examples, parsed_options(options, std::move(runner)), context))
            .dump();
      },
      "recipe"_a, "examples"_a, "options"_a, "runner"_a.none(), "context"_a, ReleaseGil());
  module.def(
      "checked_assessment",
      [](std::string_view note) { return Record::parse(note).as_options<Assessment>().to_json(); },
      "note"_a);
  module.def("run_job", run_job, "job"_a, "examples"_a, "context"_a, ReleaseGil());
  bind_scores(module);
}

}  // namespace fewsense
