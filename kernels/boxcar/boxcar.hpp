// The best of many boxcars at every sample. Sums of 1, 4, 16... frames form a ladder, and any width is a few rungs.
#pragma once

#include <span>
#include <vector>

#include "sluice/kernels/device/lane_reader.hpp"

namespace sluice {

// Arrays [frame][cell]. Output frame 0 is input frame `begin`.
struct BoxcarWork {
  LaneReader input;
  u64 frames;
  u64 begin;
  u64 end;
  float* output;
  std::uint8_t* winners;  // for each output, the index of its width
};

class Boxcars {
 public:
  // `widths` ascend, and are at most 256.
  // `group_ends` cuts them into groups, and the output is [frame][group][cell].
  // The sum of each width is divided by the root of its entry in `variances`.
  Boxcars(std::vector<u64> widths, const std::vector<double>& variances, const std::vector<u64>& group_ends, u64 cells,
          u64 most_frames, bool on_gpu);

  [[nodiscard]] std::span<const std::byte> constants() const { return table_; }
  // For each thread of the crew.
  [[nodiscard]] u64 scratch_bytes() const { return padded(rungs_ * rung_size() * sizeof(float)); }

  void run(const Queue& queue, const BoxcarWork& work, const std::byte* constants, std::byte* scratch) const;

 private:
  [[nodiscard]] u64 groups() const { return first_steps_.size() - 1; }
  [[nodiscard]] u64 rung_size() const { return (tile_frames_ + widths_.back() - 1) * tile_cells_; }
  void run_tile(const Queue& queue, const BoxcarWork& tile, u64 left, const std::byte* constants, float* ladder) const;

  std::vector<u64> widths_;
  u64 cells_;
  u64 rungs_;
  // The work is done tile by tile, so that the ladder stays near the cores.
  u64 tile_cells_;
  u64 tile_frames_;
  std::vector<u32> first_steps_{0};  // of each group, and then the end
  std::vector<std::byte> table_;     // the steps, and then their places
};

}  // namespace sluice
