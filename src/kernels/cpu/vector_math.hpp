#pragma once

#include "fewsense/matrix.hpp"

namespace fewsense {

template <class Isa, class T>
void exp_kernel(Isa isa, T* values, Index size);

template <class Isa, class T>
void log_kernel(Isa isa, T* values, Index size);

/// The rows are contiguous. Returns the log of the sum of the last one's exponentials.
template <class Isa, class T>
T softmax_kernel(Isa isa, MatrixView<T> scores);

}  // namespace fewsense
