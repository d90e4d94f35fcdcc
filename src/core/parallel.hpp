#pragma once

#include <algorithm>
#include <functional>
#include <string_view>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {

/// Runs task(0) ... task(n_tasks - 1) on the context's threads and rethrows the first failure.
/// A loop inside a task shares those threads. Callers cut work into tasks by its size alone
/// and add partial sums in task order, so that the thread count never changes a result.
void parallel_for(const Context& context, Index n_tasks, const std::function<void(Index)>& task);

constexpr Index block_count(Index size, Index block_size) {
  return (size + block_size - 1) / block_size;
}

/// Runs body(begin, end) over [0, size) in blocks. A block's number is begin / block_size.
template <class Body>
void parallel_blocks(const Context& context, Index size, Index block_size, Body body) {
  parallel_for(context, block_count(size, block_size), [&](Index block) {
    body(block * block_size, std::min(size, (block + 1) * block_size));
  });
}

/// Throws `Cancelled` if the work should stop. Safe on any thread; long serial loops call it.
void check_cancelled(const Context& context);

/// Tells the caller how far `stage` is, if on the caller's thread, then checks for cancelling.
void report_progress(const Context& context, std::string_view stage, double fraction);

}  // namespace fewsense
