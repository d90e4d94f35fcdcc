#pragma once

#include "fewsense/matrix.hpp"
#include "kernels/random.hpp"

namespace fewsense::spectra {

/// A blend of references is no stranger to an unmixer.
enum class Blends : std::uint8_t { included, left_out };

/// Up to `count` spectra that stand for substances outside the library, made from its own:
/// references moved along the axis, wholly or in part, and blends of two. A flat spectrum would be
/// too easy to rule out. There are none if every such spectrum is just like a reference.
Matrix make_strangers(const Matrix& references, Index count, Stream stream,
                      Blends blends = Blends::included);

}  // namespace fewsense::spectra
