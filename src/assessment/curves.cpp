#include <algorithm>
#include <cmath>
#include <set>

#include "assessment/cross_validation.hpp"
#include "assessment/resampling.hpp"
#include "core/order.hpp"
#include "core/record.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

using Points = std::set<double>;

class CurveTracer {
 public:
  CurveTracer(const Recipe& recipe, const Examples& examples, const CurveOptions& options,
              const Context& context)
      : recipe_(fixed_recipe(recipe)),
        options_(options),
        validation_(recipe, examples, options, context),
        own_(as_given(recipe_)) {
    // One design on each split serves the recipe's own point of every curve.
    const auto wanted = [&](Against against) {
      return std::ranges::count(options.against, against);
    };
    if (wanted(Against::noise) > 0) {
      const Points levels = values_for(Against::noise, {0, 0.05, 0.1, 0.2, 0.5, 1});
      own_.noise.assign(levels.begin(), levels.end());
    }
    own_.failures = wanted(Against::failure) > 0;
    designed_ = validation_.plan(own_);
    validation_.run();
    own_scores_ = validation_.scores(designed_);
    own_count_ = stated_count(recipe_).value_or(designed_[0]->size);
    if (options.target && own_scores_.higher_is_better() && !own_scores_.unmeasured.empty()) {
      require_between(concat("the target ", own_scores_.name), *options.target, 0, 1);
    }
  }

  Curve trace(Against against) {
    Curve curve{.against = against,
                .score = own_scores_.name,
                .basis = validation_.basis(designed_),
                .remarks = validation_.remarks()};
    if (own_scores_.unmeasured.contains(curve.score))
      curve.unmeasured = own_scores_.unmeasured.at(curve.score);
    if (against == Against::measurements || against == Against::photons) trace_sizes(curve);
    if (against == Against::rows) trace_rows(curve);
    if (against == Against::noise || against == Against::failure) trace_faults(curve);
    if (against == Against::resamples) trace_resamples(curve);
    for (auto& [name, points] : curve.series) std::ranges::sort(points, {}, &CurvePoint::x);
    return curve;
  }

 private:
  bool has_values(Against against) const {
    return !options_.values.empty() && against == options_.against[0];
  }

  Points values_for(Against against, Points defaults) const {
    if (!has_values(against)) return defaults;
    for (const double value : options_.values) {
      const bool counted = against == Against::measurements || against == Against::rows;
      require_between("a curve's value", value, counted ? 1 : 0, 1e15);
      require(!counted || value == std::floor(value), "a curve's value is ", value,
              ", but must be a whole number");
    }
    return {options_.values.begin(), options_.values.end()};
  }

  double own_size(Against against) const {
    if (against == Against::measurements) return double(own_count_);
    const std::optional<Record> exposure = stated(recipe_, Role::exposure);
    require(exposure.has_value(), "only a design for spectra has a curve against photons");
    return exposure->as<double>();
  }

  double most_measurements() const {
    return double(device_count(recipe_, index_range(validation_.examples().rows.cols())));
  }

  Points default_sizes(Against against) const {
    const double own = own_size(against);
    if (against == Against::photons) return {own / 8, own / 4, own / 2, own, own * 2, own * 4};
    const double most = most_measurements();
    // A recipe that reads every column says nothing of how many are needed.
    const double centre = own < most ? own : std::min(own, 32.0);
    Points sizes{centre};
    for (const double factor : {0.125, 0.25, 0.5, 2.0, centre <= 10 ? 4.0 : 2.0}) {
      sizes.insert(std::clamp(std::round(centre * factor), 1.0, most));
    }
    return sizes;
  }

  Recipe resized(Against against, double size) const {
    return against == Against::measurements ? with_count(recipe_, Index(size))
                                            : with_exposure(recipe_, size);
  }

  CrossValidation::Entry plan_designed(Against against, double size) {
    return size == own_size(against) ? designed_
                                     : validation_.plan(as_given(resized(against, size)));
  }

  struct Planned {
    std::string series;
    double x;
    CrossValidation::Entry entry;
  };

  void collect(const std::vector<Planned>& planned, Curve& curve) {
    validation_.run();
    for (const auto& [series, x, entry] : planned) {
      const std::string name =
          concat("the ", series, " series", refusal_of(entry).empty() ? "" : concat(" at ", x));
      require(series != "existing" || refusal_of(entry).empty(),
              "the existing design: ", refusal_of(entry));
      if (!CrossValidation::was_made(entry, name, curve.remarks)) continue;
      const auto ours = std::ranges::find_if(planned, [size = x](const Planned& other) {
        return other.series == "designed" && other.x == size;
      });
      // The published method has a decoder of its own, so its columns do not decide its score.
      const bool is_matched = ours != planned.end() && series != "published";
      const bool drops_installed = (series == "published" || series == "random") &&
                                   is_all_installed(resized(curve.against, x));
      curve.series[series].push_back(
          {validation_.estimate(is_matched ? CrossValidation::matched(entry, ours->entry) : entry),
           x, !drops_installed && std::ranges::none_of(entry, &JobResult::attempt)});
    }
  }

  void trace_sizes(Curve& curve) {
    const Against against = curve.against;
    Points sizes = values_for(against, default_sizes(against));
    std::vector<Planned> planned;
    const auto existing_size = [&] {
      const Measurements& existing = *options_.existing;
      return double(existing.sensors.empty() ? existing.count()
                                             : device_count(recipe_, existing.sensors));
    };
    const auto plan = [&](const char* series, double x,
                          const std::optional<Configuration>& configuration) {
      if (configuration) planned.push_back({series, x, validation_.plan(*configuration)});
    };
    // Against measurements, these two have a size of their own.
    const auto plan_fixed_sizes = [&](const Recipe& recipe, std::optional<double> x) {
      plan("everything", x.value_or(most_measurements()), everything_baseline(recipe));
      if (!options_.existing) return;
      plan("existing", x.value_or(existing_size()), existing_baseline(recipe, *options_.existing));
    };
    if (against == Against::measurements) {
      if (options_.existing && !has_values(against)) sizes.insert(existing_size());
      plan_fixed_sizes(recipe_, std::nullopt);
    }
    for (const double size : sizes) {
      const Recipe recipe = resized(against, size);
      planned.push_back({"designed", size, plan_designed(against, size)});
      if (options_.published) plan("published", size, published_baseline(recipe));
      plan("random", size, random_baseline(recipe));
      if (against == Against::photons) plan_fixed_sizes(recipe, size);
    }
    collect(planned, curve);
    require(curve.series.contains("designed"), "no point of the curve could be designed: ",
            curve.remarks.empty() ? "" : curve.remarks.back());
    if (options_.target) seek_target(std::move(sizes), curve);
  }

  void find_smallest(Curve& curve) const {
    const double sign = own_scores_.higher_is_better() ? 1 : -1;
    const auto consider = [&](double score, double x, std::optional<double>& least) {
      if (sign * score >= sign * *curve.target) least = std::min(x, least.value_or(x));
    };
    for (const CurvePoint& point : curve.series.at("designed")) {
      consider(point.value, point.x, curve.smallest);
      consider(sign > 0 ? point.low : point.high, point.x, curve.assured);
    }
  }

  /// Whether three more steps like the last could reach the target.
  static bool still_improves(Curve& curve) {
    auto& points = curve.series.at("designed");
    std::ranges::sort(points, {}, &CurvePoint::x);
    if (points.size() < 2) return true;
    const double last = points.back().value;
    return (last - points.rbegin()[1].value) / (*curve.target - last) > 1.0 / 3;
  }

  /// Doubles the size until the target is met, then halves the gap below the least that meets it.
  void seek_target(Points tried, Curve& curve) {
    constexpr int max_doublings = 3;
    constexpr int max_halvings = 4;
    const bool counted = curve.against == Against::measurements;
    curve.target = options_.target;
    find_smallest(curve);
    const double sign = own_scores_.higher_is_better() ? 1 : -1;
    if (curve.unmeasured && sign * *curve.unmeasured >= sign * *curve.target) {
      curve.remarks.emplace_back("the target can be met without measuring anything");
    }
    if (has_values(curve.against)) return;
    const auto attempt = [&](double size) {
      if (counted) size = std::clamp(std::floor(size), 1.0, most_measurements());
      if (!tried.insert(size).second) return;
      collect({{"designed", size, plan_designed(curve.against, size)}}, curve);
      find_smallest(curve);
    };
    for (int i = 0; i < max_doublings && !curve.smallest && still_improves(curve); ++i) {
      attempt(*tried.rbegin() * 2);
    }
    for (int i = 0; i < max_halvings && curve.smallest; ++i) {
      const auto meets = tried.find(*curve.smallest);
      attempt((*meets + (meets == tried.begin() ? 0 : *std::prev(meets))) / 2);
    }
  }

  void require_held_out_rows(std::string_view what) const {
    require(!validation_.simulated(), "a design from references has no curve against ", what);
  }

  void trace_rows(Curve& curve) {
    require_held_out_rows("rows");
    const auto all = double(designed_[0]->n_training_rows);
    Points defaults;
    for (const double share : {1.0 / 16, 0.125, 0.25, 0.5, 1.0})
      defaults.insert(std::ceil(all * share));
    std::vector<Planned> planned;
    for (const double n_rows : values_for(Against::rows, defaults)) {
      require(n_rows <= all, "a curve's value is ", n_rows, ", but a split has only ", all,
              " training rows");
      Configuration configuration = as_given(recipe_);
      configuration.n_training_rows = Index(n_rows);
      planned.push_back(
          {"designed", n_rows, n_rows == all ? designed_ : validation_.plan(configuration)});
    }
    collect(planned, curve);
  }

  void trace_faults(Curve& curve) {
    const bool noisy = curve.against == Against::noise;
    const auto member = noisy ? &JobResult::with_noise : &JobResult::with_failure;
    std::size_t n_faults = (designed_[0]->*member).size();
    for (const JobResult* result : designed_)
      n_faults = std::min(n_faults, (result->*member).size());
    auto& points = curve.series["designed"];
    if (!noisy) points.push_back({own_scores_, 0});
    if (n_faults == 0) curve.remarks.emplace_back("this design cannot answer without a reading");
    for (std::size_t i = 0; i < n_faults; ++i) {
      const auto harmed = [&](const JobResult& result) -> const Outcomes& {
        return (result.*member)[i];
      };
      points.push_back(
          {validation_.estimate(designed_, harmed), noisy ? own_.noise[i] : double(i + 1)});
    }
  }

  void trace_resamples(Curve& curve) {
    require_held_out_rows("resamples");
    const int usual = validation_.examples().time_ordered ? max_time_splits
                      : validation_.n_splits() < 3        ? 5
                                                          : 10;
    const CrossValidation::Entry entry = validation_.plan(own_, options_.n_splits.value_or(usual));
    validation_.run();
    curve.basis = validation_.basis(entry);
    Index width = validation_.examples().rows.cols();
    // A catalogue may have more candidates than that.
    for (const JobResult* result : entry) {
      if (!result->columns.empty()) width = std::max(width, result->columns.back() + 1);
    }
    curve.chosen = Matrix(1, width);
    auto& points = curve.series["designed"];
    for (const JobResult* result : entry) {
      if (!result->outcomes.rows.empty())
        points.push_back({validation_.estimate({result}), double(points.size() + 1)});
      for (const Index column : result->columns) curve.chosen(0, column) += 1;
    }
    for (double& times : curve.chosen) times /= double(entry.size());
  }

  Recipe recipe_;
  const CurveOptions& options_;
  CrossValidation validation_;
  Configuration own_;
  CrossValidation::Entry designed_;
  Scores own_scores_;
  Index own_count_ = 0;
};

}  // namespace

std::vector<Curve> curves(const Recipe& recipe, const Examples& examples,
                          const CurveOptions& options, const Context& context) {
  require(!options.against.empty(), "against is empty, but must name what a curve varies");
  require(std::isfinite(options.target.value_or(0)), "the target must be finite");
  CurveTracer tracer(recipe, examples, options, context);
  std::vector<Curve> traced;
  traced.reserve(options.against.size());
  for (const Against against : options.against) traced.push_back(tracer.trace(against));
  return traced;
}

}  // namespace fewsense
