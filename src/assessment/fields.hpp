#pragma once

// The JSON form of the results in fewsense/evaluation.hpp.

#include "core/record.hpp"
#include "fewsense/evaluation.hpp"

namespace fewsense {

constexpr std::array<std::string_view, 6> names_of(Against) {
  return {"measurements", "photons", "rows", "noise", "failure", "resamples"};
}

void visit_fields(Estimate& estimate, auto&& visit) {
  visit("value", estimate.value);
  visit("low", estimate.low);
  visit("high", estimate.high);
}

void visit_fields(Scores& scores, auto&& visit) {
  visit_fields(static_cast<Estimate&>(scores), visit);
  visit("name", scores.name);
  visit("count", scores.count);
  visit("n_rows", scores.n_rows);
  visit("simulated", scores.simulated);
  visit("figures", scores.figures);
  visit("unmeasured", scores.unmeasured);
  visit("recall", scores.recall);
  visit("difference", scores.difference);
  visit("remarks", scores.remarks);
  visit("confusion", scores.confusion);
  visit("calibration", scores.calibration);
  visit("output_errors", scores.output_errors);
  visit("output_correlations", scores.output_correlations);
  visit("keeps_limits", scores.keeps_limits);
}

void visit_fields(Assessment& assessment, auto&& visit) {
  visit("basis", assessment.basis);
  visit("simulated", assessment.simulated);
  visit("designed", assessment.designed);
  visit("random", assessment.random);
  visit("everything", assessment.everything);
  visit("existing", assessment.existing);
  visit("existing_sensors", assessment.existing_sensors);
  visit("remarks", assessment.remarks);
}

void visit_fields(CurvePoint& point, auto&& visit) {
  visit_fields(static_cast<Estimate&>(point), visit);
  visit("x", point.x);
  visit("keeps_limits", point.keeps_limits);
}

void visit_fields(Curve& curve, auto&& visit) {
  visit("against", curve.against);
  visit("score", curve.score);
  visit("basis", curve.basis);
  visit("series", curve.series);
  visit("unmeasured", curve.unmeasured);
  visit("target", curve.target);
  visit("smallest", curve.smallest);
  visit("assured", curve.assured);
  visit("chosen", curve.chosen);
  visit("remarks", curve.remarks);
}

void visit_fields(Explanation& explanation, auto&& visit) {
  visit("singular_values", explanation.singular_values);
  visit("explained", explanation.explained);
  visit("modes", explanation.modes);
  visit("points", explanation.points);
  visit("labels", explanation.labels);
  visit("centroids", explanation.centroids);
  visit("correlations", explanation.correlations);
  visit("stands_in_for", explanation.stands_in_for);
  visit("likeness", explanation.likeness);
}

}  // namespace fewsense
