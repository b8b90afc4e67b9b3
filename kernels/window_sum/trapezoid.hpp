// The trapezoidal filter: two window sums, one of the other, and a difference.
#pragma once

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/window_sum/axis_sum.hpp"

namespace sluice {

// Along the middle axis of [outers][length][inner]. Only whole windows, of `rise + lag` samples, give a result.
struct TrapezoidShape {
  SampleType type{};
  u64 bits = 0;  // that integer samples need
  u64 inner = 1;
  u64 rise = 1;
  u64 lag = 1;      // the rise and the flat top
  double loss = 0;  // the share of itself that a pulse loses with each sample
};

struct TrapezoidWork {
  SampleReader input;
  u64 outers;
  u64 length;
  u64 first;          // the number of the axis's first sample
  std::byte* output;  // of real_type_for() the samples
  std::byte* scratch;
};

class TrapezoidFilter {
 public:
  // No work will have more outers, or be longer.
  TrapezoidFilter(const TrapezoidShape& shape, u64 most_outers, u64 most_length, bool on_gpu);

  [[nodiscard]] u64 scratch_bytes() const { return scratch_bytes_; }
  void run(const Queue& queue, const TrapezoidWork& work) const;

 private:
  [[nodiscard]] u64 granule() const;
  [[nodiscard]] SumPlane plane_of(u64 outers, u64 length, u64 first, bool on_gpu) const;
  [[nodiscard]] std::array<AxisSum, 2> sums_of(u64 outers, u64 length, u64 first) const;
  [[nodiscard]] TrapezoidHeight height(u64 step) const;
  void run_in_passes(const Queue& queue, const TrapezoidWork& work) const;

  TrapezoidShape shape_;
  SampleType sum_type_;
  // If no tile holds the filter, each of the two sums goes through an array in scratch memory.
  u64 array_bytes_ = 0;
  u64 scratch_bytes_ = 0;
};

// The last of those passes. A row is a position on `outers`.
template <class Sum>
struct ShapeTrapezoid {
  const Sum* sums;
  const Sum* areas;
  u64 area_pitch;
  u64 columns;
  TrapezoidHeight height;
  std::byte* output;
  bool has_wide_output;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    has_wide_output ? run_as<double, Lanes>(row, column) : run_as<float, Lanes>(row, column);
  }

  template <class Real, u32 Lanes>
  SLUICE_HOST_DEVICE void run_as(u64 row, u64 column) const {
    const Sum* oldest = sums + (row * (columns + height.lag)) + column;
    const Sum* area = areas + (row * area_pitch) + column;
    PerLane<Real, Lanes> heights;
    for (u32 lane = 0; lane < Lanes; ++lane) heights[lane] = height.of<Real>(oldest + lane, area + lane);
    store(heights, reinterpret_cast<Real*>(output) + (row * columns) + column);
  }
};

}  // namespace sluice
