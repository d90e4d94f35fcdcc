#pragma once

#include "fewsense/matrix.hpp"

namespace fewsense {

template <class Isa, class T>
void exp_kernel(Isa isa, T* values, Index size);

template <class Isa, class T>
void log_kernel(Isa isa, T* values, Index size);

}  // namespace fewsense
