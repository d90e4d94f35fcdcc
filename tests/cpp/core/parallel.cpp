#include "core/parallel.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>

#include "core/require.hpp"

namespace fewsense {
namespace {

class ParallelFor : public testing::TestWithParam<int> {
 protected:
  Context context_{.n_threads = GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Threads, ParallelFor, testing::Values(1, 2, 5));

TEST_P(ParallelFor, RunsEachTaskOnce) {
  for (const Index size : {0, 1, 2, 1000}) {
    std::vector<int> runs(size);
    parallel_blocks(context_, size, 7, [&](Index begin, Index end) {
      parallel_for(context_, end - begin, [&](Index i) { ++runs[begin + i]; });
    });
    EXPECT_EQ(runs, std::vector<int>(size, 1));
  }
}

TEST_P(ParallelFor, RethrowsOnceNoTaskIsRunning) {
  for (int round = 0; round < 50; ++round) {
    std::atomic<int> n_running = 0;
    const auto task = [&](Index index) {
      if (index == round) throw InvalidInput("the cause");
      ++n_running;
      std::this_thread::yield();
      --n_running;
    };
    try {
      parallel_for(context_, 50, task);
      FAIL() << "the failure was lost";
    } catch (const InvalidInput& error) {
      EXPECT_STREQ(error.what(), "the cause");
      EXPECT_EQ(n_running, 0);
    }
  }
}

TEST_P(ParallelFor, CancellingEndsTasksThatWouldNeverEnd) {
  const auto caller = std::this_thread::get_id();
  int n_polls = 0;
  context_.progress = [&](std::string_view, double) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
  };
  context_.cancelled = [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return ++n_polls > 5;
  };
  const auto endless = [&](Index) {
    while (true) {
      report_progress(context_, "waiting", 0);
      std::this_thread::yield();
    }
  };
  EXPECT_THROW(parallel_for(context_, 3, endless), Cancelled);
}

TEST_P(ParallelFor, InnerLoopsFailAndAreCancelledWithTheOuter) {
  const auto nested = [&](const std::function<void(Index)>& task) {
    parallel_for(context_, 3, [&](Index i) {
      parallel_for(context_, 3, [&](Index j) {
        parallel_for(context_, 3, [&](Index k) { task(9 * i + 3 * j + k); });
      });
    });
  };
  for (int round = 0; round < 27; ++round) {
    EXPECT_THROW(nested([&](Index index) { require(index != round, "the cause"); }), InvalidInput);
  }
  int n_polls = 0;
  context_.cancelled = [&, caller = std::this_thread::get_id()] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return ++n_polls > 20;
  };
  const auto endless = [&](Index) {
    for (;; std::this_thread::yield()) check_cancelled(context_);
  };
  EXPECT_THROW(nested(endless), Cancelled);
}

TEST_P(ParallelFor, InnerLoopsUseEveryThreadAndNoMore) {
  for (const Index busy_task : {0, 1}) {
    std::atomic<int> n_running = 0;
    std::atomic<bool> all_met = false;
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    parallel_for(context_, 2, [&](Index outer) {
      parallel_for(context_, outer == busy_task ? 40 : 0, [&](Index) {
        const int running = ++n_running;
        EXPECT_LE(running, GetParam());
        if (running == GetParam()) all_met = true;
        while (!all_met && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
        --n_running;
      });
    });
    EXPECT_TRUE(all_met);
  }
}

TEST(ParallelCallers, ShareThePoolWhileItGrows) {
  std::vector<Index> sums(4);
  std::vector<std::thread> callers;
  callers.reserve(sums.size());
  for (int caller = 0; caller < std::ssize(sums); ++caller) {
    callers.emplace_back([&sums, caller] {
      for (int round = 0; round < 100; ++round) {
        std::vector<Index> parts(20);
        parallel_for({.n_threads = 2 + 3 * caller}, 20, [&](Index i) { parts[i] = i; });
        sums[caller] += std::reduce(parts.begin(), parts.end());
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(sums, std::vector<Index>(4, 100 * 190));
}

TEST(ParallelCallers, AreRefusedAnImpossibleThreadCount) {
  for (const int n_threads : {-1, 1025}) {
    EXPECT_THROW(parallel_for({.n_threads = n_threads}, 2, [](Index) {}), InvalidInput);
  }
}

}  // namespace
}  // namespace fewsense
