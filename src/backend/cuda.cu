// CUDA's runtime is linked statically and cuBLAS is opened on first use, so the library loads on a
// machine that has neither them nor a driver.

#include <cublas_v2.h>
#include <dlfcn.h>

#include <stdexcept>

#include "backend/backend.hpp"
#include "core/require.hpp"
#include "kernels/cuda/launch.hpp"

namespace fewsense {
namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  // Reading an error clears it, so that it is not blamed on the next launch.
  cudaGetLastError();
  require(status != cudaErrorMemoryAllocation,
          "the GPU has too little free memory for this design");
  throw std::runtime_error(concat("CUDA failed: ", cudaGetErrorString(status)));
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(concat("cuBLAS failed with status ", int(status)));
  }
}

struct Cublas {
  Cublas() {
    const std::string name = concat("libcublas.so.", CUBLAS_VER_MAJOR);
    void* library = dlopen(name.c_str(), RTLD_NOW);
    if (library == nullptr)
      library = dlopen(concat(FEWSENSE_CUDA_LIBRARIES, "/", name).c_str(), RTLD_NOW);
    require(library != nullptr, "device is 'cuda', but ", name,
            " was not found; add its folder to LD_LIBRARY_PATH");
    create = reinterpret_cast<decltype(create)>(dlsym(library, "cublasCreate_v2"));
    destroy = reinterpret_cast<decltype(destroy)>(dlsym(library, "cublasDestroy_v2"));
    set_stream = reinterpret_cast<decltype(set_stream)>(dlsym(library, "cublasSetStream_v2"));
    sgemm = reinterpret_cast<decltype(sgemm)>(dlsym(library, "cublasSgemm_v2"));
  }

  decltype(&cublasCreate_v2) create;
  decltype(&cublasDestroy_v2) destroy;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSgemm_v2) sgemm;
};

const Cublas& cublas() {
  static const Cublas routines;
  return routines;
}

class CudaBackend final : public Backend {
 public:
  CudaBackend() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    stream_ = {stream, cudaStreamDestroy};
    cublasHandle_t handle = nullptr;
    check(cublas().create(&handle));
    handle_ = {handle, cublas().destroy};
    check(cublas().set_stream(handle, stream));
  }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, bytes + 1, stream_.get()));
    std::shared_ptr<void> owner(
        memory, [stream = stream_](void* held) { cudaFreeAsync(held, stream.get()); });
    zero(memory, bytes);
    return owner;
  }

  void copy(const void* from, void* to, std::size_t bytes) override {
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()));
    check(cudaStreamSynchronize(stream_.get()));
  }

  void zero(void* memory, std::size_t bytes) override {
    check(cudaMemsetAsync(memory, 0, bytes, stream_.get()));
  }

  // cuBLAS is column-major, so it computes outᵀ = bᵀ aᵀ.
  void multiply(Factor<float> a, Factor<float> b, MatrixView<float> out, float scale,
                float keep) override {
    const auto form = [](Factor<float> factor) {
      return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    check(cublas().sgemm(handle_.get(), form(b), form(a), int(out.cols), int(out.rows),
                         int(a.cols()), &scale, b.stored.data, int(b.stored.stride), a.stored.data,
                         int(a.stored.stride), &keep, out.data, int(out.stride)));
  }

  void run(const Operation& operation) override {
    launch_operation(operation, stream_.get());
    check(cudaGetLastError());
  }

  void solve(const TopicPosterior& problem) override {
    require_between("on a GPU, the number of topics", double(problem.n_topics), 1, max_cuda_topics);
    const std::size_t bytes = topic_posterior_bytes(problem);
    if (bytes > scratch_bytes_) {
      scratch_ = allocate(bytes);
      scratch_bytes_ = bytes;
    }
    launch_topic_posterior(problem, scratch_.get(), stream_.get());
    check(cudaGetLastError());
  }

 private:
  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<cublasContext> handle_;
  std::shared_ptr<void> scratch_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

void check_cuda() {
  int device = 0;
  int major = 0;
  cudaError_t status = cudaGetDevice(&device);
  if (status == cudaSuccess) {
    status = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  }
  require(status == cudaSuccess, "device is 'cuda', but no GPU with a recent driver was found (",
          cudaGetErrorString(status), ")");
  require(major >= 8, "device is 'cuda', but the GPU's compute capability is below 8.0");
}

std::unique_ptr<Backend> make_cuda_backend() { return std::make_unique<CudaBackend>(); }

}  // namespace fewsense
