#pragma once

// Functions of whole arrays, in place and on this thread, with the best vector instructions.

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense {

void exp_in_place(std::span<double> values);
void exp_in_place(std::span<float> values);
void log_in_place(std::span<double> values);
void log_in_place(std::span<float> values);

/// Turns scores into probabilities, and returns the log of the sum of their exponentials.
double softmax(std::span<double> scores);

/// Turns each row of a contiguous matrix of scores into probabilities.
void softmax_rows(MatrixView<double> scores);
void softmax_rows(MatrixView<float> scores);

}  // namespace fewsense
