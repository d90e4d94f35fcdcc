#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/linalg.hpp"
#include "fewsense/context.hpp"
#include "kernels/operation.hpp"

namespace fewsense {

/// The memory and arithmetic of one device. An algorithm written on it runs on either, and its
/// arrays stay there from the first step to the last. One thread uses it at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Zeroed memory, which only this backend's methods may touch.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  /// Either end may be the host's memory or the backend's.
  virtual void copy(const void* from, void* to, std::size_t bytes) = 0;
  virtual void zero(void* memory, std::size_t bytes) = 0;
  /// out = scale * a b + keep * out.
  virtual void multiply(Factor<float> a, Factor<float> b, MatrixView<float> out, float scale = 1,
                        float keep = 0) = 0;
  virtual void run(const Operation& operation) = 0;
  virtual void solve(const TopicPosterior& problem) = 0;
};

/// Refuses a GPU that this build or this machine lacks.
void check_device(const Context& context);
void check_cuda();

/// The backend of `context.device`. The context must outlive it.
std::unique_ptr<Backend> make_backend(const Context& context);
std::unique_ptr<Backend> make_cpu_backend(const Context& context);
std::unique_ptr<Backend> make_cuda_backend();

/// A row-major matrix in a backend's memory. Copies of it share their cells.
template <class T>
class Array {
 public:
  Array() = default;
  Array(Backend& backend, Index rows, Index cols)
      : backend_(&backend),
        memory_(backend.allocate(rows * cols * sizeof(T))),
        rows_(rows),
        cols_(cols) {}
  Array(Backend& backend, const BasicMatrix<T>& values)
      : Array(backend, values.rows(), values.cols()) {
    upload(values.data());
  }
  /// One row.
  Array(Backend& backend, const std::vector<T>& values) : Array(backend, 1, std::ssize(values)) {
    upload(values.data());
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  T* data() const { return static_cast<T*>(memory_.get()); }
  MatrixView<T> view() const { return {data(), rows_, cols_}; }
  MatrixView<T> top(Index n_rows) const { return {data(), n_rows, cols_}; }

  void upload(const T* values) const { backend_->copy(values, data(), rows_ * cols_ * sizeof(T)); }
  void zero() const { backend_->zero(data(), rows_ * cols_ * sizeof(T)); }
  BasicMatrix<T> download() const {
    BasicMatrix<T> values(rows_, cols_);
    backend_->copy(data(), values.data(), rows_ * cols_ * sizeof(T));
    return values;
  }

 private:
  Backend* backend_ = nullptr;
  std::shared_ptr<void> memory_;
  Index rows_ = 0;
  Index cols_ = 0;
};

/// A copy with zeros added to each row, up to `width`.
template <class T>
FloatMatrix widened(const BasicMatrix<T>& matrix, Index width) {
  FloatMatrix wide(matrix.rows(), width);
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.cols(); ++j) wide(i, j) = float(matrix(i, j));
  }
  return wide;
}

}  // namespace fewsense
