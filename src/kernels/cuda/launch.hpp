#pragma once

#include <cuda_runtime_api.h>

#include "kernels/operation.hpp"

namespace fewsense {

// These queue work on a stream. The caller checks for errors.

void launch_operation(const Operation& operation, cudaStream_t stream);

constexpr Index max_cuda_topics = 1024;

/// The scratch memory that `launch_topic_posterior` needs.
std::size_t topic_posterior_bytes(const TopicPosterior& problem);

void launch_topic_posterior(const TopicPosterior& problem, void* scratch, cudaStream_t stream);

}  // namespace fewsense
