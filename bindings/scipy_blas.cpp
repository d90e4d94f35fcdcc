// SciPy exports its BLAS and LAPACK to Cython as capsules, so the wheel needs none of its own.

#include <array>

#include "convert.hpp"
#include "core/blas_portable.hpp"

namespace fewsense {
namespace {

template <class Routine>
void load_routine(Routine*& routine, const char* module, const char* name) {
  const nb::object capsule = nb::module_::import_(module).attr("__pyx_capi__")[name];
  routine = reinterpret_cast<Routine*>(nb::cast<nb::capsule>(capsule).data());
}

// A capsule's signature may name its integer by an alias, so the width is measured: ILAVER only
// writes three integers, and a wide one overwrites the word beside it.
void check_integer_width(const char* lapack_module) {
  void (*ilaver)(void*, void*, void*) = nullptr;
  load_routine(ilaver, lapack_module, "ilaver");
  alignas(std::int64_t) std::array<int, 6> words{-1, -1, -1, -1, -1, -1};
  ilaver(words.data(), &words[2], &words[4]);
  if (words[1] == -1) return;
  throw nb::import_error(
      "this SciPy's BLAS takes 64-bit integers, but fewsense needs the usual 32-bit build");
}

}  // namespace

void load_scipy_blas() {
  const char* const blas_module = "scipy.linalg.cython_blas";
  const char* const lapack_module = "scipy.linalg.cython_lapack";
  check_integer_width(lapack_module);
  Blas scipy_routines{};
  load_routine(scipy_routines.sgemm, blas_module, "sgemm");
  load_routine(scipy_routines.dgemm, blas_module, "dgemm");
  load_routine(scipy_routines.ssyrk, blas_module, "ssyrk");
  load_routine(scipy_routines.dsyrk, blas_module, "dsyrk");
  load_routine(scipy_routines.dtrsm, blas_module, "dtrsm");
  load_routine(scipy_routines.dpotrf, lapack_module, "dpotrf");
  load_routine(scipy_routines.dsyevd, lapack_module, "dsyevd");
  load_routine(scipy_routines.dgeqrf, lapack_module, "dgeqrf");
  load_routine(scipy_routines.dorgqr, lapack_module, "dorgqr");
  use_blas(scipy_routines);
}

}  // namespace fewsense
