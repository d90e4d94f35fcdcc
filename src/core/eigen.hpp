#pragma once

// Eigen's expressions over our matrices. Large products and factorisations go through linalg.hpp,
// which is several times faster in a build without -march.

#include <Eigen/Core>

#include "fewsense/matrix.hpp"

namespace fewsense {

template <class T>
auto as_eigen(MatrixView<T> view) {
  using Plain =
      Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  return Eigen::Map<Mapped, Eigen::Unaligned, Eigen::OuterStride<>>(
      view.data, view.rows, view.cols, Eigen::OuterStride<>(view.stride));
}

template <class T>
auto as_eigen(BasicMatrix<T>& matrix) {
  return as_eigen(matrix.view());
}

template <class T>
auto as_eigen(const BasicMatrix<T>& matrix) {
  return as_eigen(matrix.view());
}

/// A std::vector or std::span as a column vector.
template <class Values>
auto as_vector(Values&& values) {
  using T = std::remove_pointer_t<decltype(values.data())>;
  using Plain = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, 1>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  return Eigen::Map<Mapped>(values.data(), Index(values.size()));
}

}  // namespace fewsense
