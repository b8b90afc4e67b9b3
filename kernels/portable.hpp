// What code shared by the CPU and the GPU is written with.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define SLUICE_HOST_DEVICE __host__ __device__
#else
#define SLUICE_HOST_DEVICE
#endif

// Before a loop over lanes that share no memory. Unrolling it first would keep GCC from making it vector operations.
#if defined(__CUDACC__) || defined(__clang__)
#define SLUICE_INDEPENDENT_LANES
#else
#define SLUICE_INDEPENDENT_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

namespace sluice {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;
using i128 = __int128_t;
using u128 = __uint128_t;

inline constexpr bool kWithCuda = SLUICE_WITH_CUDA != 0;
inline constexpr u64 kUnbounded = ~u64{0};
inline constexpr u32 kMaxFrameAxes = 7;
// Every device's allocations end in this many spare bytes, so that a kernel may load a last, partial vector whole.
inline constexpr u64 kVectorSlack = 16;

SLUICE_HOST_DEVICE constexpr u64 ceil_div(u64 value, u64 divisor) {
  return (value / divisor) + (value % divisor != 0 ? 1 : 0);
}

// The least multiple of `step` that is not under `value`.
constexpr u64 ceil_to(u64 value, u64 step) {
  return ceil_div(value, step) * step;
}

// Sizes that come from users saturate, so an absurd one is refused and never wraps to a small one.
constexpr u64 saturating_mul(u64 a, u64 b) {
  return b != 0 && a > kUnbounded / b ? kUnbounded : a * b;
}
constexpr u64 saturating_add(u64 a, u64 b) {
  return a > kUnbounded - b ? kUnbounded : a + b;
}
constexpr u64 saturating_sub(u64 a, u64 b) {
  return a > b ? a - b : 0;
}

// Rounds a size up so that whatever follows it in the same allocation suits any type.
constexpr u64 padded(u64 bytes) {
  return saturating_mul(ceil_div(bytes, 256), 256);
}

// A base for objects that are only ever handled by reference.
class Immovable {
 public:
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;

 protected:
  ~Immovable() = default;
};

}  // namespace sluice
