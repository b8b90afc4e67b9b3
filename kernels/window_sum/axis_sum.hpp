// A window sum along one axis, of any length.
#pragma once

#include "sluice/kernels/window_sum/sum_tiling.hpp"

namespace sluice {

// Along the middle axis of [outers][length][inner].
struct AxisSum {
  SampleType sum_type;  // see working_type_for()
  u64 outers;
  SumAxis axis;
  u64 inner;
  u64 first = 0;  // the number of the axis's first sample

  [[nodiscard]] u64 scratch_bytes() const;
  void run(const Queue& queue, const SampleReader& from, SampleType output_type, std::byte* output,
           std::byte* scratch) const;

 private:
  [[nodiscard]] AxisSum of_totals() const;
  [[nodiscard]] u64 bytes_of(u64 length) const;
  void run_from_cores(const Queue& queue, const SampleReader& from, SampleType output_type, std::byte* output,
                      std::byte* scratch) const;
};

// Whether one tile can follow the order of additions for this window, if it has room.
bool can_sum_in_tile(u64 window, SampleType sum_type, bool on_gpu);

}  // namespace sluice
