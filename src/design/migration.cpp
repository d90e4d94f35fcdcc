#include "design/migration.hpp"

#include <cmath>

#include "core/require.hpp"
#include "design/summary_fields.hpp"

namespace fewsense {
namespace {

/// Format 1 kept whatever a fit found as named matrices.
class Details {
 public:
  explicit Details(const Record& record) : matrices_(record.as<std::map<std::string, Matrix>>()) {}

  Matrix matrix(const std::string& name) { return matrices_[name]; }
  std::vector<double> list(const std::string& name) {
    return {matrices_[name].begin(), matrices_[name].end()};
  }
  std::vector<Index> indices(const std::string& name) {
    for (const double value : matrices_[name]) require_between(name, value, 0, max_table_columns);
    return {matrices_[name].begin(), matrices_[name].end()};
  }
  std::optional<double> number(const std::string& name) {
    return matrices_[name].empty() ? std::nullopt : std::optional(matrices_[name](0, 0));
  }

 private:
  std::map<std::string, Matrix> matrices_;
};

SpectrumSummary spectrum_summary(Details& details) {
  SpectrumSummary spectra{
      .confusion = details.matrix("confusion"),
      .folds = ReplicateFolds{details.matrix("fold_trained"), details.matrix("fold_tested"),
                              details.matrix("fold_counts"), details.matrix("fold_dark")},
      .amounts = details.list("amounts"),
      .variances = details.list("variances"),
      .variance = details.number("variance")};
  if (!spectra.confusion.empty()) spectra.error_rate = details.number("error_rate");
  for (const double flag : details.list("held_out")) spectra.held_out.push_back(flag > 0 ? 1 : 0);
  const std::vector<Index> pairs = details.indices("confusable");
  for (std::size_t i = 1; i < pairs.size(); i += 2) {
    spectra.confusable.push_back({pairs[i - 1], pairs[i]});
  }
  return spectra;
}

Summary summary_of(Details details, const Task& task) {
  Summary summary{
      .gains = details.list("gains"),
      .column_means = details.list(task.question == Question::field ? "mean" : "column_means"),
      .sensors = SensorSummary{details.indices("devices"), details.list("costs"),
                               details.matrix("sensor_weights")},
      .topics = TopicModel{details.matrix("components"), details.list("shares"),
                           details.list("log_likelihoods"), details.number("converged") == 1.0},
      .spectra = spectrum_summary(details)};
  if (task.fixed_task.empty()) return summary;
  const auto figure = [&](const std::string& name) { return details.number(name).value_or(NAN); };
  summary.cascade = {{figure("error_rate"), figure("unsure_rate"), figure("mean_cost")},
                     figure("fixed_cost"),
                     figure("fixed_error_rate"),
                     figure("equal_cost_error_rate")};
  return summary;
}

}  // namespace

void migrate_format_1(Record& file, const Task& task) {
  file.set("summary", summary_of(Details(file.at("details")), task));
  file.erase("details");
  if (task.migrate_format_1 != nullptr) task.migrate_format_1(file);
}

}  // namespace fewsense
