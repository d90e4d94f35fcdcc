#include "core/parallel.hpp"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>
#include <utility>

#include "core/require.hpp"

namespace fewsense {
namespace {

constexpr int max_threads = 1024;

struct Job {
  const std::function<void(Index)>* task = nullptr;
  Index n_tasks = 0;
  std::atomic<Index> next = 0;
  std::atomic<Index> finished = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  std::mutex mutex;
  std::condition_variable all_finished;

  bool done() const { return finished.load() == n_tasks; }

  template <class Work>
  void attempt(Work work) {
    try {
      if (!failed) work();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
};

thread_local const Job* current_job = nullptr;
thread_local bool on_pool_thread = false;

void run_tasks(Job& job, const Context* polled) {
  current_job = &job;
  for (Index index = job.next++; index < job.n_tasks; index = job.next++) {
    job.attempt([&] {
      if (polled != nullptr) check_cancelled(*polled);
      (*job.task)(index);
    });
    if (++job.finished == job.n_tasks) {
      const std::scoped_lock lock(job.mutex);
      job.all_finished.notify_one();
    }
  }
  current_job = nullptr;
}

void wait_for_tasks(Job& job, const Context& context) {
  // Most loops end within microseconds, far sooner than a sleeping thread wakes.
  const auto stop_spinning = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!job.done() && std::chrono::steady_clock::now() < stop_spinning) {
  }
  while (!job.done()) {
    job.attempt([&] { check_cancelled(context); });
    std::unique_lock lock(job.mutex);
    job.all_finished.wait_for(lock, std::chrono::milliseconds(20), [&] { return job.done(); });
  }
}

struct Pool {
  explicit Pool(int size) : threads(size) {}
  Eigen::ThreadPool threads;
  pid_t owner = getpid();
  const Pool* replaced = nullptr;
};

// A pool is never destroyed: another fit may be using it, and after fork its threads are gone.
Eigen::ThreadPool& pool_of_at_least(int size) {
  static std::atomic<Pool*> shared = nullptr;
  Pool* pool = shared.load();
  while (pool == nullptr || pool->owner != getpid() || pool->threads.NumThreads() < size) {
    auto fresh = std::make_unique<Pool>(int(std::bit_ceil(unsigned(size) + 1)) - 1);
    fresh->replaced = pool;
    if (shared.compare_exchange_strong(pool, fresh.get())) pool = fresh.release();
  }
  return pool->threads;
}

int thread_count(const Context& context) {
  require_between("n_threads", context.n_threads, 0, max_threads);
  static const int cores = std::max(1, int(std::thread::hardware_concurrency()));
  return context.n_threads == 0 ? cores : context.n_threads;
}

}  // namespace

void check_cancelled(const Context& context) {
  if (current_job != nullptr && current_job->failed) throw Cancelled();
  if (!on_pool_thread && context.cancelled && context.cancelled()) throw Cancelled();
}

void report_progress(const Context& context, std::string_view stage, double fraction) {
  if (!on_pool_thread && context.progress) context.progress(stage, fraction);
  check_cancelled(context);
}

void parallel_for(const Context& context, Index n_tasks, const std::function<void(Index)>& task) {
  const int n_threads = thread_count(context);
  if (n_tasks <= 1 || n_threads == 1 || current_job != nullptr) {
    for (Index index = 0; index < n_tasks; ++index) {
      check_cancelled(context);
      task(index);
    }
    return;
  }
  // Shared, because on a busy machine a helper may start only after the loop has ended.
  const auto job = std::make_shared<Job>();
  job->task = &task;
  job->n_tasks = n_tasks;
  auto& pool = pool_of_at_least(n_threads - 1);
  for (Index helper = 1; helper < std::min<Index>(n_threads, n_tasks); ++helper) {
    pool.Schedule([job, caller = std::this_thread::get_id()] {
      // A pool whose queue is full runs this on the caller.
      on_pool_thread = std::this_thread::get_id() != caller;
      run_tasks(*job, nullptr);
    });
  }
  run_tasks(*job, &context);
  wait_for_tasks(*job, context);
  // Taken out of the job, or a late helper could be the one to destroy the caller's exception.
  if (job->failed) std::rethrow_exception(std::exchange(job->failure, nullptr));
}

}  // namespace fewsense
