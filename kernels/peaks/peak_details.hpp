// All that scipy.signal.find_peaks says of peaks whose places are known, in a series that is there whole.
#pragma once

#include "sluice/kernels/device/grid.hpp"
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

// A Grid of one row, with a column for each peak. The result is a PeakTop or PeakSides.
template <class Result>
struct PeakDetails {
  AnySamples samples;
  u64 length;
  u64 reach;  // of prominence, to each side
  double relative_height;
  const u64* peaks = nullptr;
  Result* results = nullptr;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 column) const {
    for (u64 index = column; index < column + Lanes; ++index) measure(peaks[index], results[index]);
  }

 private:
  struct Pointer {
    AnySamples samples;
    u64 element;

    SLUICE_HOST_DEVICE double operator[](i64 offset) const { return samples.at<double>(element + offset); }
  };

  SLUICE_HOST_DEVICE void measure(u64 peak, PeakTop& top) const {
    const Pointer series{samples, peak};
    top = {series[0], series[0] - series[-1], series[0] - series[1], peak, peak};
    while (top.left_edge > 0 && samples.at<double>(top.left_edge - 1) == top.height) --top.left_edge;
    while (top.right_edge + 1 < length && samples.at<double>(top.right_edge + 1) == top.height) ++top.right_edge;
  }

  SLUICE_HOST_DEVICE void measure(u64 peak, PeakSides& sides) const {
    Flank<Pointer> left{{samples, peak}, -1, Polarity::positive, std::min(reach, peak)};
    Flank<Pointer> right{{samples, peak}, 1, Polarity::positive, std::min(reach, length - 1 - peak)};
    left.walk_to_end();
    right.walk_to_end();
    const double prominence = left.at(0) - std::max(left.at(left.base), right.at(right.base));
    const double height = left.at(0) - (prominence * relative_height);
    const Crossing before = left.find_crossing(height);
    const Crossing after = right.find_crossing(height);
    sides = {prominence,
             height,
             static_cast<double>(peak - before.distance) + before.overshoot,
             static_cast<double>(peak + after.distance) - after.overshoot,
             peak - left.base,
             peak + right.base};
  }
};

}  // namespace sluice
