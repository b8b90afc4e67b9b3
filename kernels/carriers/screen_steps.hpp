// The kernels of CarrierScreen.
#pragma once

#include <cmath>
#include <cstring>

#include "sluice/kernels/carriers/screen.hpp"
#include "sluice/kernels/noise/few_numbers.hpp"

namespace sluice::screening {

using Count = std::int16_t;

// A row is a frame, and a column a channel from `first_channel` on, which may lie outside the band.
struct CountCells {
  static constexpr u32 kGpuLanes = 8;

  CarrierCells cells;
  i64 first_channel;
  float gain;  // of a sum of one frame
  float limit;
  Count* rows;
  u64 pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 frame, u64 column) const {
    const i64 channel = first_channel + static_cast<i64>(column);
    PerLane<Count, Lanes> counts{};
    // Past the last channel, cells have NaNs up to a whole block.
    if (static_cast<u64>(channel) < cells.channels) {
      const auto values = load_vector<Lanes>(cells.row(frame) + channel);
      const auto live = load_vector<Lanes>(cells.live_frames() + channel);
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const float scaled = values[lane] * gain / std::sqrt(live[lane]);
        const float known = is_finite(scaled) ? scaled : 0;
        const float capped = known > limit ? limit : known;
        const float clipped = capped < -limit ? -limit : capped;
        counts[lane] = static_cast<Count>(clipped + std::copysign(0.5F, clipped));
      }
    }
    store(counts, rows + (frame * pitch) + channel);
  }
};

// Adds pairs of boxes, over the root of 2, which keeps the noise as it is. A row is a frame.
template <u32 Step>
struct DoubleWidth {
  static constexpr u32 kGpuLanes = 8;

  const Count* narrow;
  u64 narrow_pitch;
  int limit;
  Count* wide;
  u64 wide_pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 frame, u64 first) const {
    const Count* from = narrow + (frame * narrow_pitch) + (first * Step);
    const auto lower = load_vector<Lanes * Step>(from);
    const auto upper = load_vector<Lanes * Step>(from + Step);
    PerLane<Count, Lanes> counts;
    for (size_t lane = 0; lane < Lanes; ++lane) {
      const int sum = (((lower[lane * Step] + upper[lane * Step]) * 181) + 128) >> 8;
      counts[lane] = static_cast<Count>(std::max(-limit, std::min(sum, +limit)));
    }
    store(counts, wide + (frame * wide_pitch) + first);
  }
};

// One level of a ShiftSums, over counts.
struct CountSums {
  const RowSum* rows;
  const i64* terms;
  const Count* input;

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Count, Lanes> at(u64 row, u64 column) const {
    const i64* own = terms + rows[row].first_term;
    const u32 count = rows[row].terms;
#ifdef __CUDA_ARCH__
    if constexpr (Lanes % 2 == 0) {
      using Pairs = PerLane<u32, Lanes / 2>;
      Pairs sums{};
#pragma unroll 4
      for (u32 term = 0; term < count; ++term) {
        const auto pairs = __builtin_bit_cast(Pairs, load_vector<Lanes>(input + own[term] + column));
        for (u32 pair = 0; pair < Lanes / 2; ++pair) sums[pair] = __vadd2(sums[pair], pairs[pair]);
      }
      return __builtin_bit_cast(PerLane<Count, Lanes>, sums);
    }
#elif !defined(__CUDACC__)
    // GCC keeps the sums in registers only if they are spelled out as vectors.
    if constexpr (Lanes == 32) {
      using Half = Count __attribute__((vector_size(32)));
      Half lower{};
      Half upper{};
#pragma GCC unroll 4
      for (u32 term = 0; term < count; ++term) {
        Half loaded;
        std::memcpy(&loaded, input + own[term] + column, sizeof(Half));
        lower += loaded;
        std::memcpy(&loaded, input + own[term] + column + (Lanes / 2), sizeof(Half));
        upper += loaded;
      }
      PerLane<Count, Lanes> sums;
      std::memcpy(sums.data(), &lower, sizeof(Half));
      std::memcpy(sums.data() + (Lanes / 2), &upper, sizeof(Half));
      return sums;
    }
#endif
    PerLane<Count, Lanes> sums{};
    for (u32 term = 0; term < count; ++term) {
      const Count* from = input + own[term] + column;
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) sums[lane] = static_cast<Count>(sums[lane] + from[lane]);
    }
    return sums;
  }
};

// A level below the top. A row is a part of some paths.
struct SumParts {
  static constexpr u32 kGpuLanes = 8;

  CountSums sums;
  u64 columns;
  Count* output;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    if (column < columns + sums.rows[row].extra_columns)
      store(sums.at<Lanes>(row, column), output + sums.rows[row].output + column);
  }
};

struct ClearSeeds {
  CarrierSeed* seeds;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    for (u32 lane = 0; lane < Lanes; ++lane) seeds[first + lane] = {};
  }
};

// The top level, whose sums never reach memory. On a GPU, a row is a group of paths.
struct KeepBestPaths {
  static constexpr u32 kGpuLanes = 8;
  static constexpr int kGroup = 64;

  CountSums sums;
  u64 paths;
  CarrierSeed* seeds;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 group, u64 first) const {
    const u64 first_path = group * kGroup;
    const int count = paths - first_path < kGroup ? static_cast<int>(paths - first_path) : kGroup;
    // A key holds a sum, and below it the path and then the lane.
    PerLane<int, Lanes> keys;
    keys.fill(std::numeric_limits<int>::min());
    for (int path = 0; path < count; ++path) {
      const PerLane<Count, Lanes> own = sums.at<Lanes>(first_path + static_cast<u64>(path), first);
      const int rank = (kGroup - 1 - path) * 256;
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) keys[lane] = std::max(keys[lane], (own[lane] * 65536) + rank);
    }
    int best = std::numeric_limits<int>::min();
    for (u32 lane = 0; lane < Lanes; ++lane) best = std::max(best, keys[lane] + static_cast<int>(lane));
    const u64 path = first_path + static_cast<u64>(kGroup - 1 - ((best >> 8) & 255));
    raise_to(&seeds[first / CarrierSeed::kPatch].bits,
             CarrierSeed::of(best >> 16, path, first + static_cast<u64>(best & 255)).bits);
  }
};

// The same for all paths. The columns are whole patches.
void keep_best_paths_on_cpu(Crew& crew, const KeepBestPaths& op, u64 columns);

}  // namespace sluice::screening
