// All that scipy.signal.find_peaks says of peaks whose places are known, in a series that is there whole.
#pragma once

#include "sluice/kernels/peaks/extremes.hpp"
#include "sluice/kernels/peaks/peak_shape.hpp"

namespace sluice {

struct PeakTop {
  double height;
  double left_threshold;
  double right_threshold;
  u64 left_edge;
  u64 right_edge;
};

struct PeakSides {
  double prominence;
  double width_height;
  double left_crossing;
  double right_crossing;
  u64 left_base;
  u64 right_base;
};

// One side of a peak, followed to its end, by distance from the peak.
class WholeFlank {
 public:
  SLUICE_HOST_DEVICE WholeFlank(const Extremes& extremes, u64 peak, bool leftward, u64 reach)
      : extremes_(extremes), peak_(peak), leftward_(leftward), lowest_(at(0)) {
    const double top = lowest_;
    skip(1, reach + 1, [&](const LowAndHigh& extent, u64 distance) {
      if (!(extent.high <= top)) return false;
      base_ = extent.low < lowest_ ? distance : base_;
      lowest_ = std::min(lowest_, extent.low);
      return true;
    });
    base_ = fall_to(lowest_, base_, reach + 1);
  }

  [[nodiscard]] SLUICE_HOST_DEVICE double at(u64 distance) const { return extremes_.at(0, element_at(distance)).low; }
  [[nodiscard]] SLUICE_HOST_DEVICE double lowest() const { return lowest_; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 base() const { return element_at(base_); }
  [[nodiscard]] SLUICE_HOST_DEVICE Crossing find_crossing(double height) const {
    return Crossing::of(*this, fall_to(height, 0, base_), height);
  }

 private:
  [[nodiscard]] SLUICE_HOST_DEVICE u64 element_at(u64 distance) const {
    return leftward_ ? peak_ - distance : peak_ + distance;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 fall_to(double height, u64 distance, u64 end) const {
    return skip(distance, end, [&](const LowAndHigh& extent, u64 /*distance*/) { return extent.low > height; });
  }

  // The first distance whose sample `passes` refuses, or else `end`. It takes ever larger blocks until one is
  // refused, and then ever smaller ones.
  template <class Passes>
  SLUICE_HOST_DEVICE u64 skip(u64 distance, u64 end, const Passes& passes) const {
    u32 highest = extremes_.depth();
    for (u32 level = 0; distance < end;) {
      const u64 element = element_at(distance);
      const u64 border = leftward_ ? element + 1 : element;
      if (level < highest && border % (u64{Extremes::kFanOut} << (level * Extremes::kBitsPerLevel)) == 0) ++level;
      const u32 bits = level * Extremes::kBitsPerLevel;
      if (distance + (u64{1} << bits) <= end && passes(extremes_.at(level, element >> bits), distance)) {
        distance += u64{1} << bits;
      } else if (level == 0) {
        break;
      } else {
        highest = --level;
      }
    }
    return distance;
  }

  const Extremes& extremes_;
  u64 peak_;
  bool leftward_;
  double lowest_;
  u64 base_ = 0;  // the distance of the nearest sample that is lowest
};

// A Grid of one row, with a column for each peak. The result is a PeakTop or PeakSides.
// The samples may be several series, end to end. Peaks then count through them all, and results within their own.
template <class Result>
struct PeakDetails {
  AnySamples samples;
  u64 length;  // of one series
  u64 reach;   // of prominence, to each side
  double relative_height;
  const u64* peaks = nullptr;
  Result* results = nullptr;
  Extremes extremes{samples};  // for PeakSides, which without blocks may take time quadratic in the reach

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 column) const {
    for (u64 index = column; index < column + Lanes; ++index) measure(peaks[index], results[index]);
  }

 private:
  SLUICE_HOST_DEVICE void measure(u64 peak, PeakTop& top) const {
    const auto height = samples.at<double>(peak);
    const u64 start = peak - (peak % length);
    top = {height, height - samples.at<double>(peak - 1), height - samples.at<double>(peak + 1), peak - start,
           peak - start};
    while (top.left_edge > 0 && samples.at<double>(start + top.left_edge - 1) == height) --top.left_edge;
    while (top.right_edge + 1 < length && samples.at<double>(start + top.right_edge + 1) == height) ++top.right_edge;
  }

  SLUICE_HOST_DEVICE void measure(u64 peak, PeakSides& sides) const {
    const u64 place = peak % length;
    const WholeFlank left(extremes, peak, /*leftward=*/true, std::min(reach, place));
    const WholeFlank right(extremes, peak, /*leftward=*/false, std::min(reach, length - 1 - place));
    const double prominence = left.at(0) - std::max(left.lowest(), right.lowest());
    const double height = left.at(0) - (prominence * relative_height);
    const Crossing before = left.find_crossing(height);
    const Crossing after = right.find_crossing(height);
    sides = {prominence,
             height,
             static_cast<double>(place - before.distance) + before.overshoot,
             static_cast<double>(place + after.distance) - after.overshoot,
             left.base() - (peak - place),
             right.base() - (peak - place)};
  }
};

}  // namespace sluice
