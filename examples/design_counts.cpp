// Designs three masks for synthetic word counts, saves and loads them, and decodes new readings.

#include <fewsense/counts.hpp>
#include <iostream>
#include <random>

namespace {

constexpr int n_classes = 3;
constexpr int n_words = 60;

/// Document i is of class i % 3, and uses its own third of the words more than the rest.
fewsense::Matrix documents(int n_documents, unsigned seed) {
  std::mt19937 generator(seed);
  fewsense::Matrix counts(n_documents, n_words);
  for (int i = 0; i < n_documents; ++i) {
    for (int j = 0; j < n_words; ++j) {
      counts(i, j) =
          std::poisson_distribution(i % n_classes == j % n_classes ? 1.5 : 0.5)(generator);
    }
  }
  return counts;
}

}  // namespace

int main() try {
  const fewsense::Matrix training = documents(300, 1);
  fewsense::Examples examples{.rows = training};
  for (int i = 0; i < training.rows(); ++i) examples.labels.push_back(i % n_classes);

  fewsense::CountClassifierOptions options;
  options.n_masks = 3;
  fewsense::design_count_classifier(examples, options).save("masks.json");

  const fewsense::Design design = fewsense::load_design("masks.json");
  const fewsense::Matrix fresh = documents(1000, 2);
  const fewsense::Matrix readings = design.measure(fresh);
  const fewsense::Answers answers = design.decode(readings);
  int n_right = 0;
  for (int i = 0; i < fresh.rows(); ++i) n_right += int(answers.labels[i] == i % n_classes);
  std::cout << "Three masks classify " << n_right << " of 1000 new documents correctly.\n";
  return n_right > 950 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
