#include "fewsense/cascade.hpp"

#include "convert.hpp"

namespace fewsense {

void bind_cascade(nb::module_& module) {
  // A Step's spans would dangle if it outlived its run, so Python gets its members from the run.
  const auto awaited = [](const CascadeRun& run) { return run.next().value_or(Step{}); };
  const auto listed = [](auto span) { return std::vector(span.begin(), span.end()); };
  nb::class_<CascadeRun>(module, "CascadeRun")
      .def(nb::init<const Design&>(), "design"_a)
      .def("restart", &CascadeRun::restart)
      .def(
          "update",
          [](CascadeRun& run, const std::vector<double>& readings) { run.update(readings); },
          "readings"_a)
      .def_prop_ro("is_over", [](const CascadeRun& run) { return !run.next(); })
      .def_prop_ro("sensors", [=](const CascadeRun& run) { return listed(awaited(run).sensors); })
      .def_prop_ro("mask", [=](const CascadeRun& run) { return awaited(run).mask; })
      .def_prop_ro("exposure", [=](const CascadeRun& run) { return awaited(run).exposure; })
      .def_prop_ro("step_cost", [=](const CascadeRun& run) { return awaited(run).cost; })
      .def_prop_ro("label", &CascadeRun::label)
      .def_prop_ro("probability", &CascadeRun::probability)
      .def_prop_ro("probabilities",
                   [=](const CascadeRun& run) { return listed(run.probabilities()); })
      .def_prop_ro("values", [=](const CascadeRun& run) { return listed(run.values()); })
      .def_prop_ro("deviations", [=](const CascadeRun& run) { return listed(run.deviations()); })
      .def_prop_ro("suspects", [=](const CascadeRun& run) { return listed(run.suspects()); })
      .def_prop_ro("cost", &CascadeRun::cost)
      .def_prop_ro("n_steps", &CascadeRun::n_steps);

  nb::class_<CascadeScore>(module, "CascadeScore")
      .def_ro("error_rate", &CascadeScore::error_rate)
      .def_ro("unsure_rate", &CascadeScore::unsure_rate)
      .def_ro("mean_cost", &CascadeScore::mean_cost);

  nb::class_<CascadeOutcomes>(module, "CascadeOutcomes")
      .def_ro("labels", &CascadeOutcomes::labels)
      .def_ro("probabilities", &CascadeOutcomes::probabilities)
      .def_ro("costs", &CascadeOutcomes::costs)
      .def_ro("n_steps", &CascadeOutcomes::n_steps)
      .def_ro("values", &CascadeOutcomes::values)
      .def_ro("deviations", &CascadeOutcomes::deviations)
      .def(
          "score",
          [](const CascadeOutcomes& outcomes, const std::vector<int>& truth) {
            return outcomes.score(truth);
          },
          "truth"_a)
      .def(
          "score_targets",
          [](const CascadeOutcomes& outcomes, const Examples& known) {
            return outcomes.score(known.targets);
          },
          "known"_a);

  module.def("is_cascade", is_cascade, "design"_a);
  module.def("run_cascade", run_cascade, "design"_a, "rows"_a, "context"_a, ReleaseGil());
}

}  // namespace fewsense
