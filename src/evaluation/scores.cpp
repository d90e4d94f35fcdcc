#include "fewsense/scores.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/examples.hpp"
#include "core/require.hpp"
#include "evaluation/words.hpp"

namespace fewsense {
namespace {

constexpr ValueRule amount_values{.non_negative = true};

double entropy_term(double chance) { return chance > 0 ? -chance * std::log(chance) : 0; }

std::vector<double> as_mixture(std::span<const double> amounts) {
  const double total = std::reduce(amounts.begin(), amounts.end());
  std::vector<double> mixture;
  for (const double amount : amounts) {
    mixture.push_back(total > 0 ? amount / total : 1.0 / double(amounts.size()));
  }
  return mixture;
}

void check_pairing(std::span<const int> labels, std::span<const int> predicted) {
  require(labels.size() == predicted.size(), "there are ", labels.size(), " labels, but ",
          predicted.size(), " predictions");
}

}  // namespace

double accuracy(std::span<const int> labels, std::span<const int> predicted,
                std::span<const double> weights) {
  check_pairing(labels, predicted);
  require(weights.empty() || weights.size() == labels.size(), "there are ", weights.size(),
          " weights for ", labels.size(), " rows");
  double right = 0;
  double all = 0;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const double weight = weights.empty() ? 1 : weights[row];
    require_between("a row's weight", weight, 0, 1e100);
    right += labels[row] == predicted[row] ? weight : 0;
    all += weight;
  }
  require(all > 0, "there are no rows with any weight to score");
  return right / all;
}

Matrix confusion_matrix(std::span<const int> labels, std::span<const int> predicted,
                        Index n_classes) {
  check_pairing(labels, predicted);
  require_between("the number of classes", double(n_classes), 1, 10'000);
  Matrix counts(n_classes, n_classes);
  for (std::size_t row = 0; row < labels.size(); ++row) {
    require_between("a label", labels[row], 0, double(n_classes - 1));
    require_between("a predicted label", predicted[row], 0, double(n_classes - 1));
    counts(labels[row], predicted[row]) += 1;
  }
  return counts;
}

double predictive_log_likelihood(const Matrix& amounts, const Matrix& components,
                                 const Data& held_out, const Context& context) {
  check_values(amounts, amount_values, "the table of amounts", context);
  check_values(components, amount_values, "the table of topics", context);
  check_values(held_out, count_values, "the table of held-out words", context);
  const Matrix sums = word_log_likelihoods(amounts, components, held_out, context);
  double likelihood = 0;
  double n_words = 0;
  for (Index row = 0; row < sums.rows(); ++row) {
    likelihood += sums(row, 0);
    n_words += sums(row, 1);
  }
  require(n_words > 0, "there are no held-out words to predict");
  return likelihood / n_words;
}

double topic_divergence(const Matrix& reference, const Matrix& estimate) {
  require(!reference.empty() && reference.rows() == estimate.rows() &&
              reference.cols() == estimate.cols(),
          "the topic amounts are ", reference.rows(), " x ", reference.cols(), " and ",
          estimate.rows(), " x ", estimate.cols(), ", but must have one shape and not be empty");
  check_values(reference, amount_values, "the reference", {});
  check_values(estimate, amount_values, "the estimate", {});
  double sum = 0;
  for (Index row = 0; row < reference.rows(); ++row) {
    const std::vector<double> p = as_mixture(reference.row(row));
    const std::vector<double> q = as_mixture(estimate.row(row));
    for (std::size_t topic = 0; topic < p.size(); ++topic) {
      if (p[topic] > 0) sum += p[topic] * std::log(p[topic] / q[topic]);
    }
  }
  return sum / double(reference.rows());
}

ErrorBounds class_error_bounds(double information, std::span<const double> class_weights) {
  require(std::isfinite(information), "information is ", information, ", but must be finite");
  for (const double weight : class_weights) {
    require(std::isfinite(weight) && weight >= 0, "a class's weight is ", weight,
            ", but must be finite and not negative");
  }
  const auto n_classes = double(std::ranges::count_if(class_weights, std::identity()));
  require(n_classes >= 2, "at least two classes must have a weight above 0");
  const std::vector<double> prior = as_mixture(class_weights);
  double entropy = 0;
  for (const double chance : prior) entropy += entropy_term(chance);
  // A simulated value may stray just outside its range.
  const double doubt = std::clamp(entropy - information, 0.0, entropy);

  // Fano's bound on the doubt rises with the error, up to that of guessing.
  double least = 0;
  for (double most = 1 - 1 / n_classes; most - least > 1e-14;) {
    const double error = (least + most) / 2;
    const double allowed =
        entropy_term(error) + entropy_term(1 - error) + error * std::log(n_classes - 1);
    (allowed < doubt ? least : most) = error;
  }
  return {least, std::min(doubt / std::numbers::ln2 / 2, 1 - std::ranges::max(prior))};
}

double least_squared_error(double information, double entropy, Index n_dimensions) {
  require(std::isfinite(information) && std::isfinite(entropy), "information is ", information,
          " and entropy is ", entropy, ", but both must be finite");
  require(n_dimensions >= 1, "n_dimensions is ", n_dimensions, ", but must be at least 1");
  const auto n = double(n_dimensions);
  return n * std::exp(2 * (entropy - information) / n - 1) / (2 * std::numbers::pi);
}

}  // namespace fewsense
