// The only file whose code depends on whether CUDA was built.

#include "backend/backend.hpp"

#include "core/require.hpp"

namespace fewsense {

#ifndef FEWSENSE_CUDA
void check_cuda() {
  refuse("device is 'cuda', but fewsense was built without CUDA; reinstall it with nvcc on PATH");
}

std::unique_ptr<Backend> make_cuda_backend() { return nullptr; }
#endif

void check_device(const Context& context) {
  if (context.device == Device::cuda) check_cuda();
}

std::unique_ptr<Backend> make_backend(const Context& context) {
  check_device(context);
  return context.device == Device::cuda ? make_cuda_backend() : make_cpu_backend(context);
}

}  // namespace fewsense
