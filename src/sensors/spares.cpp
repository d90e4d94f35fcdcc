#include "sensors/spares.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

/// Forward selection for the problem's targets. Each step sweeps the chosen input out of the
/// covariances.
std::vector<Index> most_useful_first(const Problem& problem, const Readings& readings,
                                     std::span<const Index> all_rows) {
  const std::vector<Index> rows = sample_rows(all_rows, problem.examples.labels,
                                              settings.most_ordering_rows, Stream(0, "order"));
  Matrix inputs = take_rows(readings.values, rows);
  if (readings.is_skewed) NormalScores::fit(inputs).apply(inputs, inputs);
  centre_columns(inputs);
  Matrix moments = second_moments(inputs, problem.context);
  Matrix products = product(problem.context, transpose(inputs), take_rows(problem.targets, rows));
  auto covariance = as_eigen(moments);
  auto cross = as_eigen(products);
  covariance.diagonal().array() += settings.ordering_nugget * covariance.diagonal().array() +
                                   as_vector(readings.noise).array().square() + 1e-12;
  std::vector<Index> order = index_range(inputs.cols());
  for (auto next = order.begin(); next != order.end(); ++next) {
    std::iter_swap(next, std::ranges::max_element(next, order.end(), {}, [&](Index j) {
                     return cross.row(j).squaredNorm() / covariance(j, j);
                   }));
    const Eigen::VectorXd slopes = covariance.col(*next) / covariance(*next, *next);
    cross.noalias() -= slopes * cross.row(*next).eval();
    covariance.noalias() -= slopes * covariance.row(*next).eval();
  }
  return order;
}

}  // namespace

Readings ReadingsInUse::of(const Problem& problem, Readings readings,
                           std::span<const Index> rows) const {
  if (!count) return readings;
  readings.in_use =
      come_first ? index_range(readings.values.cols()) : most_useful_first(problem, readings, rows);
  readings.in_use.resize(std::min(*count, readings.values.cols()));
  return readings;
}

Readings ReadingsInUse::of(const Problem& problem, Readings readings) const {
  return of(problem, std::move(readings), index_range(problem.n_rows()));
}

std::vector<Readings> ReadingsInUse::in_folds(const Problem& problem,
                                              std::span<const Readings> readings) const {
  if (!count) return {readings.begin(), readings.end()};
  std::vector<Readings> each;
  for (const Split& fold : problem.validation.tuning_folds())
    each.push_back(of(problem, readings[each.size() % readings.size()], fold.train));
  return each;
}

std::vector<Map> stages_in_use(const Readings& readings) {
  if (readings.in_use.empty()) return {};
  Matrix picks(readings.values.cols(), std::ssize(readings.in_use));
  for (Index j = 0; j < picks.cols(); ++j) picks(readings.in_use[j], j) = 1;
  return {{Linear::without_bias(std::move(picks))}};
}

ReadingsInUse without_spares(const Problem& problem, std::span<const Readings> readings,
                             bool come_first, const HeldOutLoss& loss,
                             const LossOfReadings& loss_of) {
  const Validation& validation = problem.validation;
  const auto fewer = [](Index count) { return Index(settings.share_kept_in_use * double(count)); };
  Index count = fewer(readings[0].values.cols());
  while (count > 0 && !problem.room.holds_picks(readings[0].values.cols(), count))
    count = fewer(count);
  if (count == 0) return {};
  std::vector<Readings> cut = ReadingsInUse{count, come_first}.in_folds(problem, readings);
  ReadingsInUse best{{}, come_first};
  HeldOutLoss least = loss;
  for (; count > 0; count = fewer(count)) {
    for (Readings& own : cut) own.in_use.resize(std::min(count, std::ssize(own.in_use)));
    HeldOutLoss rival = loss_of(cut);
    if (validation.clearly_beats(least, rival)) break;
    if (rival.mean() >= least.mean()) continue;
    least = std::move(rival);
    best.count = count;
  }
  return validation.clearly_beats(least, loss) ? best : ReadingsInUse();
}

}  // namespace fewsense::sensors
