// A count that other threads can read without slowing its writer.
#pragma once

#include <atomic>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Counted by one thread, at the cost of a plain addition, and read by any.
class Counter {
 public:
  void operator+=(u64 amount) { value_.store(get() + amount, std::memory_order_relaxed); }
  [[nodiscard]] u64 get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<u64> value_ = 0;
};

}  // namespace sluice
