#include <cmath>
#include <numeric>

#include "counts/topic_refinement.hpp"
#include "on_each_device.hpp"

namespace fewsense {
namespace {

using namespace counts;

constexpr Index n_rows = 40;
constexpr Index n_words = 9;
constexpr Index n_masks = 3;
constexpr Index n_topics = 4;

Matrix uniform_matrix(Index rows, Index cols, Random& random) {
  Matrix matrix(rows, cols);
  for (double& cell : matrix) cell = 0.1 + 0.8 * random.uniform();
  return matrix;
}

template <class T>
std::vector<T> fetch(Backend& backend, const T* values, Index size) {
  std::vector<T> copy(size);
  backend.copy(values, copy.data(), size * sizeof(T));
  return copy;
}

/// The counts that the current batch kept and those that it held out, as samples x words.
std::pair<Matrix, Matrix> split_of(Backend& backend, const Batches& batches) {
  const SparsePattern& pattern = batches.pattern();
  const auto samples = fetch(backend, pattern.entry_samples, pattern.n_entries);
  const auto columns = fetch(backend, pattern.entry_columns, pattern.n_entries);
  const auto counts = fetch(backend, batches.counts(), pattern.n_entries);
  const auto kept = fetch(backend, batches.kept(), pattern.n_entries);
  std::pair split{Matrix(n_rows, n_words), Matrix(n_rows, n_words)};
  for (Index k = 0; k < pattern.n_entries; ++k) {
    split.first(samples[k], columns[k]) = kept[k];
    split.second(samples[k], columns[k]) = counts[k] - kept[k];
  }
  return split;
}

double predictive_loss(const Matrix& masks, const Matrix& loadings, const Matrix& kept,
                       const Matrix& held, AmountModel model) {
  const Matrix response = product({}, transpose(loadings), masks);
  const Matrix readings = product({}, kept, masks);
  Matrix amounts(n_rows, n_topics, model.shape / model.rate);
  for (int update = 0; update < model.iterations; ++update) {
    const Matrix rates = product({}, amounts, response);
    for (Index s = 0; s < n_rows; ++s) {
      for (Index t = 0; t < n_topics; ++t) {
        double alpha = model.shape;
        double decay = model.rate;
        for (Index i = 0; i < n_masks; ++i) {
          alpha += amounts(s, t) * response(t, i) * readings(s, i) / rates(s, i);
          decay += response(t, i);
        }
        amounts(s, t) = alpha / decay;
      }
    }
  }
  const Matrix predicted = product({}, amounts, transpose(loadings));
  double loss = 0;
  for (Index s = 0; s < n_rows; ++s) {
    double total = 0;
    for (const double amount : amounts.row(s)) total += amount;
    for (Index j = 0; j < n_words; ++j) loss -= held(s, j) * std::log(predicted(s, j) / total);
  }
  return loss / n_rows;
}

TEST_P(OnEachDevice, TopicRefinementFollowsItsLoss) {
  Random random(Stream(0, "test"));
  Matrix rows(n_rows, n_words);
  for (double& cell : rows) cell = random.poisson(6 * random.gamma(0.5));
  const Matrix loadings = uniform_matrix(n_words, n_topics, random);
  Matrix masks = uniform_matrix(n_words, n_masks, random);
  const AmountModel model{0.3F, 0.2F, 5};
  TopicRefinement refinement(*backend, rows, rows.size(), {*backend, widened(loadings, 16)},
                             n_topics, std::vector(n_masks, 0.0), model, Stream(1, "test"));
  const Array<float> gradient(*backend, n_words, 16);
  refinement.find_gradient({*backend, widened(masks, 16)}, 0, gradient);
  const FloatMatrix found = gradient.download();
  const auto [kept, held] = split_of(*backend, refinement.batches());

  for (Index j = 0; j < n_words; ++j) {
    for (Index i = 0; i < n_masks; ++i) {
      const auto loss_after = [&](double move) {
        Matrix moved = masks;
        moved(j, i) += move;
        return predictive_loss(moved, loadings, kept, held, model);
      };
      const double slope = (loss_after(1e-5) - loss_after(-1e-5)) / 2e-5;
      EXPECT_NEAR(found(j, i), slope, 1e-5 + 1e-3 * std::abs(slope));
    }
  }
}

TEST_P(OnEachDevice, FeatureGradientsMatchDifferences) {
  constexpr Index width = 16;
  Random random(Stream(2, "test"));
  FloatMatrix counts = widened(uniform_matrix(6, n_masks, random), width);
  for (float& count : counts) count *= 10;
  const FloatMatrix slopes = widened(uniform_matrix(6, n_masks + 1, random), width);
  const ThinningChances chances{Stream(3, "test"), 0.2F, 0.9F};
  const auto row = [&] { return Array<float>(*backend, 1, width); };
  const Array<float> means = row(), scales = row(), slope_means = row(), products = row();
  const Array<float> features(*backend, 6, width), standardised(*backend, 6, width);
  const auto loss_at = [&](const FloatMatrix& at) {
    const Array<float> readings(*backend, at);
    backend->run(CountFeatures{6, n_masks, width, chances, readings.data(), features.data()});
    backend->run(ColumnMoments{1, width, 6, features.data(), means.data(), scales.data()});
    backend->run(
        Standardise{6, width, features.data(), means.data(), scales.data(), standardised.data()});
    const FloatMatrix values = standardised.download();
    return std::inner_product(values.begin(), values.end(), slopes.begin(), 0.0);
  };

  loss_at(counts);
  const Array<float> gradient(*backend, slopes);
  backend->run(ColumnProducts{1, width, 6, gradient.data(), standardised.data(), slope_means.data(),
                              products.data()});
  backend->run(StandardiseBack{6, width, standardised.data(), scales.data(), slope_means.data(),
                               products.data(), gradient.data()});
  backend->run(CountFeaturesBack{6, n_masks, width, chances, features.data(), gradient.data()});
  const FloatMatrix found = gradient.download();
  for (Index s = 0; s < 6; ++s) {
    for (Index i = 0; i < n_masks; ++i) {
      FloatMatrix more = counts, fewer = counts;
      more(s, i) += 0.02F;
      fewer(s, i) -= 0.02F;
      EXPECT_NEAR(found(s, i), (loss_at(more) - loss_at(fewer)) / 0.04, 3e-4);
    }
  }
}

}  // namespace
}  // namespace fewsense
