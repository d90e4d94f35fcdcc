#pragma once

namespace fewsense {

/// The Fortran routines that the library uses. `blas()` and `SerialBlas` are defined by whoever
/// supplies them: blas_linked.cpp in the C++ library, and SciPy in the Python package.
struct Blas {
  using Char = const char*;
  using Int = const int*;
  template <class T>
  using Gemm = void(Char, Char, Int, Int, Int, const T*, const T*, Int, const T*, Int, const T*, T*,
                    Int);
  template <class T>
  using Syrk = void(Char, Char, Int, Int, const T*, const T*, Int, const T*, T*, Int);
  using Trsm = void(Char, Char, Char, Char, Int, Int, const double*, const double*, Int, double*,
                    Int);
  using Potrf = void(Char, Int, double*, Int, int*);
  using Syevd = void(Char, Char, Int, double*, Int, double*, double*, Int, int*, Int, int*);
  using Geqrf = void(Int, Int, double*, Int, double*, double*, Int, int*);
  using Orgqr = void(Int, Int, Int, double*, Int, const double*, double*, Int, int*);

  Gemm<float>* sgemm;
  Gemm<double>* dgemm;
  Syrk<float>* ssyrk;
  Syrk<double>* dsyrk;
  Trsm* dtrsm;
  Potrf* dpotrf;
  Syevd* dsyevd;
  Geqrf* dgeqrf;
  Orgqr* dorgqr;
};

const Blas& blas();

/// Holds BLAS to one thread while any is alive: its threads would fight ours and reorder sums.
class SerialBlas {
 public:
  SerialBlas();
  ~SerialBlas();  // NOLINT(performance-trivially-destructible): only one supplier's is trivial.
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
};

}  // namespace fewsense
