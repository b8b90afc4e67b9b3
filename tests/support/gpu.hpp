// The GPU that the tests share, and what they do without one.
#pragma once

#include <gtest/gtest.h>

#include "sluice/kernels/device/device.hpp"

namespace sluice::test {

inline const GpuSearch& the_gpu() {
  static const GpuSearch gpu = open_gpu();
  return gpu;
}

// For a fixture's SetUp(). Skips the test where there is no GPU, or fails it if SLUICE_REQUIRE_GPU is set.
inline void skip_without_gpu() {
  if (the_gpu().device) return;
  const char* required = std::getenv("SLUICE_REQUIRE_GPU");
  ASSERT_TRUE(required == nullptr || *required == '\0') << "SLUICE_REQUIRE_GPU is set, and " << the_gpu().why_none;
  GTEST_SKIP() << "no GPU: " << the_gpu().why_none;
}

}  // namespace sluice::test
