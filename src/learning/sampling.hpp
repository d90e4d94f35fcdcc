// Choosing some of the rows to learn from, or to test on.
#pragma once

#include <span>
#include <vector>

#include "evaluation/splits.hpp"
#include "kernels/random.hpp"

namespace fewsense {

/// About `limit` of the rows at random, rising. If there are labels, every class keeps
/// `least_in_class` rows, or all that it has.
std::vector<Index> sample_rows(std::span<const Index> rows, std::span<const int> labels,
                               Index limit, Stream stream, Index least_in_class = 20);

/// About `limit` of the examples at random, in their order. Rare classes keep their rows.
Examples sample_examples(const Examples& examples, Index limit, std::uint64_t seed);

Matrix take_rows(const Matrix& matrix, std::span<const Index> rows);

/// The labels of the rows, repeated in turn up to `length`.
std::vector<int> take_labels(std::span<const int> labels, std::span<const Index> rows,
                             Index length);

/// Each class's rows, rising.
std::vector<std::vector<Index>> rows_by_class(std::span<const int> labels, Index n_classes);

/// `copies` of the rows in turn. Two neighbouring copies get opposite Gaussian noise, whose
/// standard deviations are given by column.
Matrix noisy_copies(const Matrix& rows, std::span<const double> deviations, Index copies,
                    Stream stream);

}  // namespace fewsense
