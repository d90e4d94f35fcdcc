#pragma once

// A summary's fields, as the design file and Python name them.

#include "fewsense/summary.hpp"

namespace fewsense {

void visit_fields(ModeSummary& modes, auto&& visit) {
  visit("log_determinant", modes.log_determinant);
  visit("condition_number", modes.condition_number);
  visit("assurance", modes.assurance);
  visit("relative_error", modes.relative_error);
}

void visit_fields(SensorSummary& sensors, auto&& visit) {
  visit("devices", sensors.devices);
  visit("costs", sensors.costs);
  visit("weights", sensors.weights);
  visit("candidates", sensors.candidates);
  visit("modes", sensors.modes);
}

void visit_fields(TopicModel& topics, auto&& visit) {
  visit("components", topics.components);
  visit("shares", topics.shares);
  visit("log_likelihoods", topics.log_likelihoods);
  visit("converged", topics.converged);
  visit("n_unused", topics.n_unused);
}

void visit_fields(DepthAccuracies& by_depth, auto&& visit) {
  visit("depths", by_depth.depths);
  visit("accuracies", by_depth.accuracies);
  visit("n_held_out", by_depth.n_held_out);
}

void visit_fields(CountSummary& counts, auto&& visit) {
  visit("mean_counts", counts.mean_counts);
  visit("detected", counts.detected);
  visit("high_in", counts.high_in);
  visit("cost", counts.cost);
  visit("by_depth", counts.by_depth);
}

void visit_fields(ReplicateFolds& folds, auto&& visit) {
  visit("trained", folds.trained);
  visit("tested", folds.tested);
  visit("counts", folds.counts);
  visit("dark", folds.dark);
  visit("labels", folds.labels);
  visit("exposures", folds.exposures);
  visit("spreads", folds.spreads);
  visit("effects", folds.effects);
  visit("strangers", folds.strangers);
}

void visit_fields(SpectrumSummary& spectra, auto&& visit) {
  visit("error_rate", spectra.error_rate);
  visit("confusion", spectra.confusion);
  visit("held_out", spectra.held_out);
  visit("confusable", spectra.confusable);
  visit("folds", spectra.folds);
  visit("amounts", spectra.amounts);
  visit("variances", spectra.variances);
  visit("variance", spectra.variance);
  visit("from_mixtures", spectra.from_mixtures);
  visit("lights", spectra.lights);
  visit("refusal_rate", spectra.refusal_rate);
  visit("stranger_rate", spectra.stranger_rate);
  visit("mean_steps", spectra.mean_steps);
}

void visit_fields(CascadeSummary& cascade, auto&& visit) {
  visit("error_rate", cascade.error_rate);
  visit("unsure_rate", cascade.unsure_rate);
  visit("mean_cost", cascade.mean_cost);
  visit("fixed_cost", cascade.fixed_cost);
  visit("fixed_error_rate", cascade.fixed_error_rate);
  visit("equal_cost_error_rate", cascade.equal_cost_error_rate);
}

void visit_fields(Summary& summary, auto&& visit) {
  visit("search", summary.search);
  visit("decoder", summary.decoder);
  visit("settings", summary.settings);
  visit("gains", summary.gains);
  visit("losses", summary.losses);
  visit("column_means", summary.column_means);
  visit("column_weights", summary.column_weights);
  visit("sensors", summary.sensors);
  visit("counts", summary.counts);
  visit("topics", summary.topics);
  visit("spectra", summary.spectra);
  visit("cascade", summary.cascade);
}

}  // namespace fewsense
