#include "core/parallel.hpp"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>
#include <utility>
#include <vector>

#include "core/require.hpp"

namespace fewsense {
namespace {

constexpr int max_threads = 1024;

struct Team;

/// One call of `parallel_for`.
struct Loop {
  const std::function<void(Index)>* task = nullptr;
  Index n_tasks = 0;
  /// The loop whose task started this one. It outlives every task of this one.
  const Loop* outer = nullptr;
  std::shared_ptr<Team> team;
  std::atomic<Index> next = 0;
  std::atomic<Index> finished = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;

  bool done() const { return finished.load() == n_tasks; }
  bool is_doomed() const { return failed || (outer != nullptr && outer->is_doomed()); }
  bool is_within(const Loop* other) const {
    return outer == other || (outer != nullptr && outer->is_within(other));
  }

  template <class Work>
  void attempt(Work work) {
    try {
      if (!failed) work();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
};

/// The threads of an outermost loop, which every loop inside it shares.
struct Team {
  std::mutex mutex;
  /// Told when a loop starts or finishes.
  std::condition_variable changed;
  std::atomic<Index> n_started = 0;
  /// Outer loops come before their inner ones.
  std::vector<std::shared_ptr<Loop>> loops;
  int max_helpers = 0;
  int n_helpers = 0;

  /// The first loop within `outer`, or within any if that is null, that has a task left. The caller
  /// holds the mutex.
  std::shared_ptr<Loop> open_loop(const Loop* outer) const {
    for (const auto& loop : loops) {
      if (loop->next < loop->n_tasks && loop->is_within(outer)) return loop;
    }
    return nullptr;
  }
};

thread_local const Loop* current_loop = nullptr;
thread_local bool on_pool_thread = false;
/// Set while a thread works for another's loop, whose progress is not its own to report.
thread_local bool is_helping = false;

void run_tasks(Loop& loop, const Context* polled, bool helping) {
  const Loop* const earlier = std::exchange(current_loop, &loop);
  const bool was_helping = std::exchange(is_helping, is_helping || helping);
  for (Index index = loop.next++; index < loop.n_tasks; index = loop.next++) {
    loop.attempt([&] {
      if (polled != nullptr) check_cancelled(*polled);
      (*loop.task)(index);
    });
    if (++loop.finished == loop.n_tasks) {
      const std::scoped_lock lock(loop.team->mutex);
      loop.team->changed.notify_all();
    }
  }
  current_loop = earlier;
  is_helping = was_helping;
}

void help(Team& team) {
  std::unique_lock lock(team.mutex);
  while (const auto loop = team.open_loop(nullptr)) {
    lock.unlock();
    run_tasks(*loop, nullptr, true);
    lock.lock();
  }
  --team.n_helpers;
}

// Meanwhile it helps only with loops inside its own, which must end first anyway. So no thread is
// ever held up by work that it does not need, and none can wait for itself.
void wait_for_tasks(Loop& loop, const Context& context) {
  using namespace std::chrono;
  Team& team = *loop.team;
  while (!loop.done()) {
    loop.attempt([&] { check_cancelled(context); });
    std::unique_lock lock(team.mutex);
    const auto inner = team.open_loop(&loop);
    const auto has_news = [&, seen = team.n_started.load()] {
      return loop.done() || team.n_started != seen;
    };
    lock.unlock();
    if (inner) {
      run_tasks(*inner, &context, true);
      continue;
    }
    // Most loops end within microseconds, far sooner than a sleeping thread wakes.
    const auto stop_spinning = steady_clock::now() + microseconds(100);
    while (!has_news() && steady_clock::now() < stop_spinning) {
    }
    lock.lock();
    team.changed.wait_for(lock, milliseconds(20), has_news);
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

/// Schedulers and joblib tell every numerical library its share of the cores by this variable.
int default_thread_count() {
  const int cores = std::max(1, int(std::thread::hardware_concurrency()));
  const char* const share = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const long n_threads = share == nullptr ? 0 : std::strtol(share, nullptr, 10);
  return 0 < n_threads && n_threads < cores ? int(n_threads) : cores;
}

int thread_count(const Context& context) {
  require_between("n_threads", context.n_threads, 0, max_threads);
  static const int usual = default_thread_count();
  return context.n_threads == 0 ? usual : context.n_threads;
}

/// Offers a loop's tasks to its team, and calls up as many more helpers as it may and can use.
void start(const std::shared_ptr<Loop>& loop) {
  Team& team = *loop->team;
  auto& pool = pool_of_at_least(team.max_helpers);
  std::unique_lock lock(team.mutex);
  team.loops.push_back(loop);
  ++team.n_started;
  const auto n_new = int(std::min<Index>(team.max_helpers - team.n_helpers, loop->n_tasks - 1));
  team.n_helpers += n_new;
  lock.unlock();
  team.changed.notify_all();
  for (int helper = 0; helper < n_new; ++helper) {
    // Shared, because on a busy machine a helper may start only after the loop has ended.
    pool.Schedule([team = loop->team, starter = std::this_thread::get_id()] {
      // A pool whose queue is full runs this on the starter.
      if (std::this_thread::get_id() != starter) on_pool_thread = true;
      help(*team);
    });
  }
}

}  // namespace

void check_cancelled(const Context& context) {
  if (current_loop != nullptr && current_loop->is_doomed()) throw Cancelled();
  if (!on_pool_thread && context.cancelled && context.cancelled()) throw Cancelled();
}

void report_progress(const Context& context, std::string_view stage, double fraction) {
  if (!on_pool_thread && !is_helping && context.progress) context.progress(stage, fraction);
  check_cancelled(context);
}

void parallel_for(const Context& context, Index n_tasks, const std::function<void(Index)>& task) {
  const int n_threads = thread_count(context);
  if (n_tasks <= 1 || n_threads == 1) {
    for (Index index = 0; index < n_tasks; ++index) {
      check_cancelled(context);
      task(index);
    }
    return;
  }
  const auto loop = std::make_shared<Loop>();
  loop->task = &task;
  loop->n_tasks = n_tasks;
  loop->outer = current_loop;
  loop->team = current_loop != nullptr ? current_loop->team : std::make_shared<Team>();
  if (current_loop == nullptr) loop->team->max_helpers = n_threads - 1;
  loop->attempt([&] { start(loop); });
  run_tasks(*loop, &context, false);
  wait_for_tasks(*loop, context);
  {
    const std::scoped_lock lock(loop->team->mutex);
    std::erase(loop->team->loops, loop);
  }
  // Taken out of the loop, or a late helper could be the one to destroy the caller's exception.
  if (loop->failed) std::rethrow_exception(std::exchange(loop->failure, nullptr));
}

}  // namespace fewsense
