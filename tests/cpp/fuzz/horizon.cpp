#include <gtest/gtest.h>

#include <cmath>

#include "design/timeline.hpp"
#include "fuzz/mutation.hpp"
#include "refusal.hpp"

namespace fewsense {
namespace {

TEST(Horizons, ThatAreMistypedAreRefusedOrAreTimes) {
  Random random(Stream(0, "horizons"));
  for (int round = 0; round < 500; ++round) {
    for (const char* usual : {"3", "6h", "1.5 Days", "30min"}) {
      const std::string text = mistyped(usual, random);
      refusal_of([&] {
        const double horizon = horizon_in_times(text, round % 2 == 0, 3600);
        EXPECT_TRUE(std::isfinite(horizon) && horizon >= 0) << text;
      });
    }
  }
}

}  // namespace
}  // namespace fewsense
