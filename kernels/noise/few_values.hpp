// Medians of a few values, within one thread.
#pragma once

#include <array>
#include <cmath>

#include "sluice/kernels/noise/median.hpp"
#include "sluice/kernels/portable.hpp"

namespace sluice {

// A sample small enough for one thread to keep sorted.
class FewValues {
 public:
  static constexpr u32 kMost = 31;

  // Ignores a value that is not finite.
  SLUICE_HOST_DEVICE void add(double value) {
    if (!std::isfinite(value)) return;
    u32 place = size_++;
    for (; place > 0 && sorted_[place - 1] > value; --place) sorted_[place] = sorted_[place - 1];
    sorted_[place] = value;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32 size() const { return size_; }
  [[nodiscard]] SLUICE_HOST_DEVICE double least() const { return sorted_[0]; }
  [[nodiscard]] SLUICE_HOST_DEVICE double median() const { return size_ == 0 ? 0 : sorted_[size_ / 2]; }

  [[nodiscard]] SLUICE_HOST_DEVICE double lower_median() const { return size_ == 0 ? 0 : sorted_[(size_ - 1) / 2]; }

  // From the median distance to the median.
  [[nodiscard]] SLUICE_HOST_DEVICE double deviation() const {
    double distance = 0;
    for (u32 below = size_ / 2, above = below + 1; above - below <= size_ / 2;) {
      const bool goes_down = above == size_ || (below > 0 && median() - sorted_[below - 1] < sorted_[above] - median());
      distance = goes_down ? median() - sorted_[--below] : sorted_[above++] - median();
    }
    return distance * kDeviationsPerMedianDistance;
  }

 private:
  std::array<double, kMost> sorted_{};
  u32 size_ = 0;
};

}  // namespace sluice
