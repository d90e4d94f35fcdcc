#include "assessment/study.hpp"
#include "core/examples.hpp"
#include "core/require.hpp"

namespace fewsense {

Assessment assess(const Recipe& recipe, const Examples& examples, const AssessOptions& options,
                  const Context& context) {
  const Recipe fixed = fixed_recipe(recipe);
  Study study(recipe, examples, options, context);
  const Study::Entry designed = study.plan(as_given(recipe));
  const Study::Entry existing =
      options.existing ? study.plan(existing_contender(fixed, *options.existing)) : Study::Entry();
  study.run();
  Assessment assessment{.basis = study.basis(designed),
                        .simulated = study.simulated(),
                        .designed = study.scores(designed)};
  if (options.existing) {
    require(refusal_of(existing).empty(), "the existing design: ", refusal_of(existing));
    assessment.existing = study.scores(existing);
  }

  const std::optional<Index> count = stated_count(fixed);
  if (!count && assessment.designed.count == examples.rows.cols()) return assessment;
  const Study::Entry random =
      study.plan(random_contender(with_count(fixed, count.value_or(assessment.designed.count))));
  const std::optional<Contender> all = everything_contender(fixed);
  const Study::Entry everything = all ? study.plan(*all) : Study::Entry();
  study.run();
  assessment.random = study.baseline(random, "a random design", assessment.remarks);
  if (all) {
    assessment.everything = study.baseline(everything, "measuring everything", assessment.remarks);
  }
  // They would treble the size of the design file.
  for (auto* baseline : {&assessment.random, &assessment.everything, &assessment.existing}) {
    if (*baseline) (*baseline)->confusion = (*baseline)->output_errors = {};
  }
  return assessment;
}

Assessment assess(Design& design, const Examples& examples, const AssessOptions& options,
                  const Context& context) {
  require(examples.rows.cols() == design.measurements.n_columns, "the data has ",
          examples.rows.cols(), " columns, but the design was made for ",
          design.measurements.n_columns);
  require(design.question != Question::label || class_names(examples) == design.output_names,
          "the labels' classes are not those that the design was made for");
  Context seeded = context;
  seeded.seed = design.seed;
  Assessment assessment = assess(design.recipe, examples, options, seeded);
  assessment.designed.count = design.measurements.count();
  design.notes["assessment"] = assessment.to_json();
  return assessment;
}

}  // namespace fewsense
