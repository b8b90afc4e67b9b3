// The quick first look of the carrier search: sums along every straight path, in 16-bit integers, of which only the
// best of each few starting channels is kept.
//
// A carrier that crosses n channels in one frame needs a path about n wide. So there is a *scale* for each width of 1,
// 2, 4 ... channels. From width 2 on, a scale's columns and drifts are half a width apart, so the wide ones cost
// little.
#pragma once

#include "sluice/kernels/carriers/flatten.hpp"
#include "sluice/kernels/carriers/track.hpp"
#include "sluice/kernels/shift_sum/shift_sum.hpp"

namespace sluice {

// The best path that starts in one *patch* of a scale's columns. The greater `bits` is the better.
struct CarrierSeed {
  static constexpr u32 kPatch = 32;
  // A path whose S/N is the level has this sum. Samples are clipped so that sums reach 64 times that.
  static constexpr int kSumAtLevel = 512;
  static constexpr u64 kLastPath = 0xffffffffU;

  u64 bits = 0;

  // Of equal sums, the path that drifts least wins.
  SLUICE_HOST_DEVICE static CarrierSeed of(int sum, u64 path, u64 column) {
    return {(static_cast<u64>(sum + 32768) << 40U) | ((kLastPath - path) << 8U) | (column % kPatch)};
  }
  [[nodiscard]] int sum() const { return static_cast<int>(bits >> 40U) - 32768; }
  [[nodiscard]] bool is_over_level() const { return sum() > kSumAtLevel; }
  [[nodiscard]] u64 path() const { return kLastPath - ((bits >> 8U) & kLastPath); }
  [[nodiscard]] u64 column() const { return bits % kPatch; }
};

class CarrierScreen {
 public:
  static constexpr u64 kMostFrames = 8192;  // with more, too few values would be left for a sample

  // Paths move up to `most_drift` channels from the first frame to the last.
  CarrierScreen(u64 frames, u64 most_drift, u64 most_channels);

  [[nodiscard]] std::span<const std::byte> constants() const { return constants_; }
  [[nodiscard]] u64 scratch_bytes() const;
  [[nodiscard]] u64 scales() const { return scales_.size(); }
  // Seeds are numbered through all scales.
  [[nodiscard]] u64 seed_count() const { return scales_.back().first_seed + patches(scales() - 1, most_channels_); }
  [[nodiscard]] u64 seed_number(u64 scale, u64 patch) const { return scales_[scale].first_seed + patch; }
  [[nodiscard]] u64 patches(u64 scale, u64 channels) const { return ceil_div(channels, patch_channels(scale)); }
  [[nodiscard]] u64 patch_channels(u64 scale) const { return CarrierSeed::kPatch * scales_[scale].stride; }
  // No path reads a channel further than this from its patch.
  [[nodiscard]] u64 reach() const { return most_drift_ + (2 * scales_.back().width); }
  [[nodiscard]] Track track_of(u64 scale, u64 patch, CarrierSeed seed) const;

  // All of it is on the queue's device.
  struct Job {
    const Queue& queue;
    CarrierCells cells;
    float level;
    const std::byte* constants;
    std::byte* scratch;
    CarrierSeed* seeds;
  };
  void run(const Job& job) const;
  // After the cells of these channels have changed: gives anew each seed over the level whose paths may read them, and
  // tells `renewed` its scale and patch.
  void renew(const Job& job, u64 first_channel, u64 end_channel, const std::function<void(u64, u64)>& renewed) const;

 private:
  struct Scale {
    u64 width;
    u64 stride;
    u64 pitch;
    u64 rows_offset;  // in the scratch memory, in samples
    u64 first_seed;
    u64 strip;  // the columns that go through the tree at once
    u64 constants_offset;
    std::vector<i64> drifts;  // in columns, the slowest first
    ShiftSums tree;
  };

  void add_scale(u64 width);
  // For all paths that start in these channels.
  void make_rows(const Job& job, u64 first_start, u64 end_start) const;
  void sum_paths(const Job& job, u64 scale, u64 first_patch, u64 end_patch) const;
  // Column 0 is at channel 0.
  [[nodiscard]] std::int16_t* rows_of(const Job& job, const Scale& scale) const;

  u64 frames_;
  u64 most_drift_;
  u64 most_channels_;
  u64 margin_ = 0;  // the channels of zeros on either side
  u64 rows_size_ = 0;
  u64 level_size_ = 0;
  std::vector<Scale> scales_;
  std::vector<std::byte> constants_;
};

}  // namespace sluice
