// Chooses the tiles of a pass of window sums, and describes its arrays.
#pragma once

#include <optional>

#include "sluice/kernels/window_sum/sum_job.hpp"
#include "sluice/kernels/window_sum/sum_tuning.hpp"
#include "sluice/kernels/window_sum/window_sum.hpp"

namespace sluice {

// What tiles must hold of one axis. A window's position is that of its first sample.
struct AxisLayout {
  u64 length = 1;
  u64 sums = 1;
  u64 reach = 0;    // the positions after a window's first that are read
  u64 halo = 0;     // the same, with padding
  u64 granule = 1;  // at whose multiples tiles begin
  u64 skip = 0;     // the positions before the first window's
  u64 turn = 0;     // the index of the first window's sum

  static AxisLayout plain(u64 length) { return {length, length}; }
  // `first` is the number of the axis's first sample, which fixes where chunks begin.
  static AxisLayout of(const SumAxis& axis, u64 first = 0);

  [[nodiscard]] u64 period() const { return ceil_to(skip + sums, granule) + halo; }
};

// An array [outers][down][across][inner].
struct SumPlane {
  u64 outers = 1;
  AxisLayout down;
  AxisLayout across;
  u64 inner = 1;

  // For sums along one axis, which goes down or across as suits the device.
  static SumPlane along(u64 outers, const AxisLayout& axis, u64 inner, const SumTuning& tuning);
};

class SumTiling {
 public:
  // Nothing, if no tile holds the halo.
  static std::optional<SumTiling> of(const SumPlane& plane, SampleType sum_type, const SumTuning& tuning);
  // Nothing also if the halo makes it cost more than so many times what a copy would.
  static std::optional<SumTiling> within(double overhead, const SumPlane& plane, SampleType sum_type,
                                         const SumTuning& tuning);

  // It reads `from` and writes the sums, and has no sweeps yet.
  [[nodiscard]] SumJob job(const SampleReader& from, SampleType output_type, std::byte* output) const;
  [[nodiscard]] SumSweep sweep_down(u64 window, u64 halo) const;
  [[nodiscard]] SumSweep sweep_across(u64 window, u64 halo) const;

  // For a plane that is along() one axis.
  [[nodiscard]] SumSweep sweep(u64 window, u64 halo) const;
  // The source, with so many positions of that axis from index `origin` on.
  [[nodiscard]] TiledArray source_from(u64 origin, u64 positions) const;
  // The same tiles, of an array with one value for each chunk.
  [[nodiscard]] SumTiling of_chunks() const;

  // If the plane had so many outers.
  [[nodiscard]] u64 tiles_over(u64 outers) const;
  [[nodiscard]] TiledArray source() const;
  [[nodiscard]] TiledArray target() const;

 private:
  [[nodiscard]] bool goes_down() const { return plane_.down.period() > 1; }
  [[nodiscard]] u64 tiles_across() const;
  // Returns false if no such tile holds the halo.
  bool fit(u64 most_pitch, u64 capacity, const SumTuning& tuning);

  SumPlane plane_;
  SampleType sum_type_{};
  u64 vector_ = 1;  // a row's pitch is a multiple of this
  u64 rows_ = 1;    // these two leave out the halo
  u64 columns_ = 1;
  u64 pitch_ = 1;
  double cost_ = 0;
};

inline const SumTuning& sum_tuning(bool on_gpu) {
  return on_gpu ? kGpuSums : kCpuSums;
}

}  // namespace sluice
