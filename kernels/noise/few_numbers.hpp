// Medians of a few values, within one thread or one vector lane. A sorting network has no branches, and needs only
// registers.
#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "sluice/kernels/noise/batch.hpp"
#include "sluice/kernels/noise/median.hpp"

namespace sluice {

template <class T>
SLUICE_HOST_DEVICE bool is_finite([[maybe_unused]] T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(value) <= std::numeric_limits<T>::max();
  } else {
    return true;
  }
}

// The exchanges of Batcher's odd-even merge sort.
struct SortingNetwork {
  std::array<u32, 256> lower{};
  std::array<u32, 256> upper{};
  u32 exchanges = 0;

  explicit constexpr SortingNetwork(u32 size) {
    for (u32 sorted = 1; sorted < size; sorted *= 2) {
      for (u32 distance = sorted; distance != 0; distance /= 2) {
        for (u32 place = distance % sorted; place + distance < size; ++place) {
          const bool leads = (place - (distance % sorted)) / distance % 2 == 0;
          if (!leads || place / (2 * sorted) != (place + distance) / (2 * sorted)) continue;
          lower[exchanges] = place;
          upper[exchanges++] = place + distance;
        }
      }
    }
  }
};

template <u32 Size>
inline constexpr SortingNetwork kSortingNetwork{Size};

// The finite ones among `value_at(0)` to `value_at(Size - 1)`, in order.
template <class T, u32 Size>
class FewNumbers {
 public:
  template <class ValueAt>
  SLUICE_HOST_DEVICE explicit FewNumbers(const ValueAt& value_at) {
    unrolled<Size>([&](u32 index) {
      const T value = value_at(index);
      count_ += is_finite(value) ? 1U : 0U;
      sorted_[index] = is_finite(value) ? value : std::numeric_limits<T>::infinity();
    });
    unrolled<kSortingNetwork<Size>.exchanges>([&]<class Exchange>(Exchange) {
      constexpr u32 kLower = kSortingNetwork<Size>.lower[Exchange::value];
      constexpr u32 kUpper = kSortingNetwork<Size>.upper[Exchange::value];
      const T first = sorted_[kLower];
      const T second = sorted_[kUpper];
      sorted_[kLower] = first < second ? first : second;
      sorted_[kUpper] = second < first ? first : second;
    });
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32 count() const { return count_; }
  // These three need some numbers.
  [[nodiscard]] SLUICE_HOST_DEVICE T least() const { return sorted_[0]; }
  [[nodiscard]] SLUICE_HOST_DEVICE T lower_median() const { return ranked((count_ - 1) / 2); }
  [[nodiscard]] SLUICE_HOST_DEVICE T upper_median() const { return ranked(count_ / 2); }

 private:
  [[nodiscard]] SLUICE_HOST_DEVICE T ranked(u32 rank) const {
    T value = sorted_[0];
    // The greatest of those up to the rank, since a plain choice would become a jump, and no vector code.
    unrolled<(Size / 2) + 1>([&](u32 index) {
      const T offered = index <= rank ? sorted_[index] : sorted_[0];
      value = offered > value ? offered : value;
    });
    return value;
  }

  std::array<T, Size> sorted_;
  u32 count_ = 0;
};

// Noise as the median of a few values, and the median distance to it, show it.
template <class Real>
struct RoughNoise {
  static constexpr u32 kValues = 31;

  u32 count = 0;  // of finite values; the rest is meaningless without any
  Real least = 0;
  Real median = 0;
  double deviation = 0;

  [[gnu::noinline, gnu::flatten]] SLUICE_HOST_DEVICE explicit RoughNoise(std::array<Real, kValues> values) {
    // A loop, so that the network's code is there only once.
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (u32 round = 0; round < 2; ++round) {
      const FewNumbers<Real, kValues> few([&](u32 index) { return values[index]; });
      deviation = few.upper_median() * kDeviationsPerMedianDistance;
      if (round == 1) break;
      count = few.count();
      least = few.least();
      median = few.upper_median();
      for (Real& value : values) value = std::abs(value - median);
    }
  }
};

}  // namespace sluice
