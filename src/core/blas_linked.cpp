// The BLAS and LAPACK that CMake found.

#include <dlfcn.h>

#include <mutex>

#include "core/blas.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
fewsense::Blas::Gemm<float> sgemm_;
fewsense::Blas::Gemm<double> dgemm_;
fewsense::Blas::Syrk<float> ssyrk_;
fewsense::Blas::Syrk<double> dsyrk_;
fewsense::Blas::Trsm dtrsm_;
fewsense::Blas::Potrf dpotrf_;
fewsense::Blas::Syevd dsyevd_;
fewsense::Blas::Geqrf dgeqrf_;
fewsense::Blas::Orgqr dorgqr_;
}
// NOLINTEND(readability-identifier-naming)

namespace fewsense {
namespace {

// Other vendors are chosen by hand with BLA_VENDOR, and should be their sequential builds.
struct OpenBlasThreads {
  int (*get)() = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "openblas_get_num_threads"));
  void (*set)(int) = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT,
                                                           "openblas_set_num_threads"));
  std::mutex mutex;
  int holders = 0;
  int original = 1;
};

OpenBlasThreads& openblas_threads() {
  static OpenBlasThreads threads;
  return threads;
}

}  // namespace

const Blas& blas() {
  static constexpr Blas linked{sgemm_,  dgemm_,  ssyrk_,  dsyrk_, dtrsm_,
                               dpotrf_, dsyevd_, dgeqrf_, dorgqr_};
  return linked;
}

SerialBlas::SerialBlas() {
  auto& threads = openblas_threads();
  const std::scoped_lock lock(threads.mutex);
  if (threads.holders++ == 0 && threads.get != nullptr) {
    threads.original = threads.get();
    threads.set(1);
  }
}

SerialBlas::~SerialBlas() {
  auto& threads = openblas_threads();
  const std::scoped_lock lock(threads.mutex);
  if (--threads.holders == 0 && threads.set != nullptr) threads.set(threads.original);
}

}  // namespace fewsense
