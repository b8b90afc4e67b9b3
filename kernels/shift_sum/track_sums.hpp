// Sums along trial tracks through data that may have holes. A NaN has no weight: it adds nothing, and is not counted.
// Counting doubles the work, so it is done only for input that has a NaN, which is known on the device alone.
#pragma once

#include <cmath>
#include <limits>

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/shift_sum/shift_sum.hpp"

namespace sluice {

// What a search fills: rows of samples with 0 for a NaN, and the same rows with 1 for a sample and 0 for a NaN.
struct TrackInput {
  float* values;
  float* weights;  // needed only if there are holes
  u64* holes;      // not 0 if there are
  u64 pitch;
};

// Rows [track][column].
struct TrackResults {
  const float* sums;
  const float* counts;
  const u64* holes;
  u64 pitch;
  float whole;  // the samples of a track without holes

  // The sum, raised so that its noise is that of a whole track; NaN if the track has no samples.
  [[nodiscard]] SLUICE_HOST_DEVICE float at(u64 element, bool has_holes) const {
    if (!has_holes) return sums[element];
    return counts[element] > 0 ? sums[element] * std::sqrt(whole / counts[element])
                               : std::numeric_limits<float>::quiet_NaN();
  }
};

// A grid of one element.
struct ForgetHoles {
  u64* holes;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 /*column*/) const {
    *holes = 0;
  }
};

// Every thread that finds a NaN calls this, and all but the first few only read.
SLUICE_HOST_DEVICE inline void note_hole(u64* holes) {
#ifdef __CUDA_ARCH__
  if (*holes == 0) tally(holes, 1);
#else
  if (__atomic_load_n(holes, __ATOMIC_RELAXED) == 0) tally(holes, 1);
#endif
}

class TrackSums {
 public:
  // Column 0 of the sums reads the input's columns from 0 on.
  TrackSums(const std::vector<SumLevel>& levels, u64 input_rows, u64 input_columns, u64 most_columns)
      : input_rows_(input_rows),
        input_pitch_(ceil_to(input_columns, 64) + LevelSums::kStrip + 32),
        tracks_(levels.back().size()),
        stretch_(std::min(most_columns, ShiftSums::columns_within(kWorkingBytes, levels))),
        sums_(levels, input_pitch_, stretch_) {}

  [[nodiscard]] std::span<const std::byte> constants() const { return sums_.constants(); }
  [[nodiscard]] u64 scratch_bytes() const { return results_offset() + (2 * result_bytes()) + sums_.scratch_bytes(); }

  // Begins a new input.
  [[nodiscard]] TrackInput input(const Queue& queue, std::byte* scratch) const {
    run_grid(queue, {1, 1}, ForgetHoles{input_in(scratch).holes});
    return input_in(scratch);
  }

  // Calls `use(results, first, count)` for each stretch of the columns.
  template <class Use>
  void sum(const Queue& queue, u64 columns, const std::byte* constants, std::byte* scratch, const Use& use) const {
    const TrackInput from = input_in(scratch);
    auto* sums = reinterpret_cast<float*>(scratch + results_offset());
    auto* counts = reinterpret_cast<float*>(scratch + results_offset() + result_bytes());
    std::byte* working = scratch + results_offset() + (2 * result_bytes());
    for (u64 first = 0; first < columns; first += stretch_) {
      const u64 count = std::min(stretch_, columns - first);
      sums_.run(queue, {from.values + first, count, sums}, constants, working);
      sums_.run(queue, {from.weights + first, count, counts, from.holes}, constants, working);
      use(TrackResults{sums, counts, from.holes, sums_.output_pitch(), static_cast<float>(input_rows_)}, first, count);
    }
  }

 private:
  static constexpr u64 kWorkingBytes = u64{192} << 20U;

  [[nodiscard]] u64 input_bytes() const { return padded(input_rows_ * input_pitch_ * sizeof(float)); }
  [[nodiscard]] u64 results_offset() const { return (2 * input_bytes()) + padded(sizeof(u64)); }
  [[nodiscard]] u64 result_bytes() const { return padded(tracks_ * sums_.output_pitch() * sizeof(float)); }
  [[nodiscard]] TrackInput input_in(std::byte* scratch) const {
    return {reinterpret_cast<float*>(scratch), reinterpret_cast<float*>(scratch + input_bytes()),
            reinterpret_cast<u64*>(scratch + (2 * input_bytes())), input_pitch_};
  }

  u64 input_rows_;
  u64 input_pitch_;
  u64 tracks_;
  u64 stretch_;
  ShiftSums sums_;
};

}  // namespace sluice
