#pragma once

#include <gtest/gtest.h>

#include "backend/backend.hpp"
#include "fewsense/error.hpp"

namespace fewsense {

/// A fixture whose tests run on the CPU, and on a GPU where there is one.
class OnEachDevice : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    context.device = GetParam();
    try {
      backend = make_backend(context);
    } catch (const InvalidInput& error) {
      GTEST_SKIP() << error.what();
    }
  }

  Context context;
  std::unique_ptr<Backend> backend;
};

}  // namespace fewsense
