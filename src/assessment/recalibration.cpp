#include "assessment/baselines.hpp"
#include "assessment/resampling.hpp"
#include "assessment/scored_rows.hpp"
#include "assessment/scoring.hpp"
#include "core/examples.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "evaluation/scorer.hpp"
#include "fewsense/cascade.hpp"

namespace fewsense {

Assessment assess_recalibration(const Design& design, const Examples& readings,
                                const Context& context) {
  require(!is_cascade(design) || design.measurements.kind != Measurements::Kind::masks,
          "count rates do not show how a cascade of masks will run");
  const ScoredRows rows(design.recipe, readings, true, context);
  const Examples& examples = rows.examples;
  const int n_splits = default_split_count(examples, context.seed);
  std::vector<Outcomes> before(n_splits);
  std::vector<Outcomes> after(n_splits);
  Context silent = context;
  silent.progress = nullptr;
  parallel_for(context, n_splits, [&](Index number) {
    const Split split = outer_split(examples, int(number), context.seed);
    const Examples training = select_rows(examples, split.train);
    const Examples test = select_rows(examples, split.test);
    const auto outcomes_of = [&](const Design& scored) {
      Outcomes outcomes = TestSet::of_readings(scored, test, training, silent).outcomes();
      for (Index& row : outcomes.rows) row = split.test[row];
      return outcomes;
    };
    Design calibrated = design;
    calibrated.recalibrate(training, silent);
    before[number] = outcomes_of(design);
    after[number] = outcomes_of(calibrated);
  });
  const auto scorer_of = [&](const std::vector<Outcomes>& splits) {
    std::vector<const Outcomes*> each;
    each.reserve(splits.size());
    for (const Outcomes& split : splits) each.push_back(&split);
    return Scorer(each, examples, split_overlap(examples));
  };
  const Scorer old_scorer = scorer_of(before);
  const Scorer new_scorer = scorer_of(after);
  const std::string name = main_figure(design.question, examples.labels, {});
  Scores calibrated = new_scorer.scores(name, design.output_names);
  Scores existing = old_scorer.scores(name, design.output_names);
  existing.difference = new_scorer.less(old_scorer, name);
  const std::vector<Index>& sensors = design.measurements.sensors;
  calibrated.count = existing.count = sensors.empty()
                                          ? design.measurements.count()
                                          : device_count(fixed_recipe(design.recipe), sensors);
  return {.basis = concat(calibrated.n_rows, " real samples, each held out of the calibration"),
          .designed = std::move(calibrated),
          .existing = std::move(existing),
          .remarks = rows.remarks};
}

}  // namespace fewsense
