// Selection: every detector kernel turns a few of its many items into *pieces*, kept in item order.
#pragma once

#include "sluice/kernels/base/level.hpp"
#include "sluice/kernels/select/receipt.hpp"

namespace sluice {

struct SampleSteps;

struct PageEnd {
  u64 pieces = 0;
  u64 resume_at = 0;  // only the kernel that wrote it knows what it counts
  bool more = false;
};

// Room for pieces in host memory. If they overflow it, the kernel is run again from `resume_at`.
struct Page {
  std::byte* pieces = nullptr;
  u64 capacity = 0;
  PageEnd* end = nullptr;
  u64 resume_at = 0;
  Receipt* receipt = nullptr;  // if set, the kernel signs it and leaves `end` alone
};

// The samples that a kernel may read, and the elements among them that it must examine.
struct SearchArea {
  SampleType type{};
  const std::byte* samples = nullptr;
  u64 begin = 0;
  u64 end = 0;
  u64* nans = nullptr;                 // if set, a selection adds the NaNs that it meets; on the same device
  const SampleSteps* steps = nullptr;  // if set, `type` is that of the samples after these
};

// What a pointer to samples gives, or anything that is indexed like one.
template <class Samples>
using SampleOf = std::remove_cvref_t<decltype(std::declval<const Samples&>()[0])>;

// A first, cheap test. Only the samples that pass it are examined further.
struct Screen {
  Level level;
  Polarity polarity = Polarity::positive;
};

inline constexpr u64 kItemsPerWarp = 512;

// Device memory for a selection: a count for each warp, then room for their prefix sum to work in.
constexpr u64 select_counts_bytes(u64 items) {
  return padded((ceil_div(items, kItemsPerWarp) + 1) * sizeof(u64));
}
constexpr u64 select_scratch_bytes(u64 items) {
  return (2 * select_counts_bytes(items)) + 8192;
}

}  // namespace sluice
