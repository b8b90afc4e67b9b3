// The steps of one tile of Boxcars::run. A rung is an array [frame][cell of the tile].
#pragma once

#include <limits>

#include "sluice/kernels/device/lane_reader.hpp"
#include "sluice/kernels/device/prefetch.hpp"

namespace sluice {

inline constexpr u64 kRowsAhead = 16;
inline constexpr float kNoBoxcar = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kLowestBoxcar = -std::numeric_limits<float>::infinity();

SLUICE_HOST_DEVICE constexpr u64 frames_of_rung(u64 rung) {
  return u64{1} << (2 * rung);
}

// Copies a tile to the lowest rung, with NaNs where the input has no frames.
struct FillLowestRung {
  LaneReader input;
  u64 sample_bytes;
  i64 origin;  // the input element of the rung's first
  i64 input_end;
  u64 input_pitch;
  float* rung;
  u64 rung_pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const i64 from = origin + static_cast<i64>((row * input_pitch) + column);
    float* to = rung + (row * rung_pitch) + column;
    prefetch(input.data, (from + (kRowsAhead * input_pitch)) * sample_bytes, (Lanes * sample_bytes) + 1);
    if (from >= 0 && from + Lanes <= input_end) return store(input.load_run<float, Lanes>(from), to);
    for (i64 lane = 0; lane < Lanes; ++lane) {
      const bool exists = from + lane >= 0 && from + lane < input_end;
      to[lane] = exists ? input.at<float>(from + lane) : kNoBoxcar;
    }
  }
};

// There is one row.
struct ClimbRung {
  const float* lower;
  u64 step;
  float* upper;

  [[nodiscard]] SLUICE_HOST_DEVICE float sum_at(u64 item) const {
    const float* from = lower + item;
    return (from[0] + from[step]) + (from[2 * step] + from[3 * step]);
  }

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    PerLane<float, Lanes> sums;
    for (u32 lane = 0; lane < Lanes; ++lane) sums[lane] = sum_at(first + lane);
    store(sums, upper + first);
  }
};

// Adds one element of the ladder to a boxcar's sum.
struct alignas(16) BoxcarStep {
  u64 frame;         // counted from the widest boxcar's first
  float scale;       // 0 unless the sum is now complete
  std::uint8_t tag;  // the index of its width
  std::uint8_t rung;
  std::uint16_t ends_group;
};

struct PickBestBoxcar {
  const BoxcarStep* steps;
  const u64* places;  // of each step's element in the ladder
  u32 step_count;
  const float* ladder;
  u64 rung_pitch;
  float* output;
  std::uint8_t* winners;
  u64 output_pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const float* origin = ladder + (row * rung_pitch) + column;
    prefetch(output + column, (row + (kRowsAhead / 4)) * output_pitch * sizeof(float), (Lanes + 1) * sizeof(float));
    PerLane<float, Lanes> sum{};
    PerLane<float, Lanes> best;
    PerLane<u32, Lanes> tag{};
    for (u32 lane = 0; lane < Lanes; ++lane) best[lane] = kLowestBoxcar;
    for (u32 index = 0; index < step_count; ++index) {
      const BoxcarStep step = steps[index];
      const float* terms = origin + places[index];
      prefetch(terms, 4 * sizeof sum, sizeof sum);
      for (u32 lane = 0; lane < Lanes; ++lane) sum[lane] += terms[lane];
      if (step.scale == 0) continue;
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const float score = sum[lane] * step.scale;
        // Written as a choice, this compiles to a branch for each vector, which noise makes unpredictable.
        tag[lane] = std::max(tag[lane], u32{step.tag} & (0 - static_cast<u32>(score > best[lane])));
        best[lane] = std::max(best[lane], score);
        sum[lane] = 0;
      }
    }
    PerLane<std::uint8_t, Lanes> winner;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      winner[lane] = static_cast<std::uint8_t>(tag[lane]);
      best[lane] = best[lane] == kLowestBoxcar ? kNoBoxcar : best[lane];
    }
    store(best, output + (row * output_pitch) + column);
    store(winner, winners + (row * output_pitch) + column);
  }
};

}  // namespace sluice
