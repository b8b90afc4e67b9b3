// The kernels of flatten() that measure the gains and the bandpass, and take them out.
#pragma once

#include "sluice/kernels/carriers/tiles.hpp"

namespace sluice::flattening {

inline constexpr u32 kBandpassTiles = 11;
inline constexpr u32 kLevelBlocks = 7;

// The median over the frames, or over 16 groups of them. There is one row; a column is a tile.
struct JoinFrames : OneAtATime<JoinFrames> {
  static constexpr u32 kGroups = 16;

  Table<Spread> tiles;
  u64 frames;
  Spread* joined;

  SLUICE_HOST_DEVICE void one(u64 /*row*/, u64 tile) const {
    PerLane<Spread, kGroups> groups;
    for (u32 group = 0; group < kGroups; ++group) {
      Spread sum{0, 0};
      float count = 0;
      for (u64 frame = frames * group / kGroups; frame < frames * (group + 1) / kGroups; ++frame) {
        const Spread own = tiles.at(frame, tile);
        if (std::isnan(own.level)) continue;
        sum = {sum.level + own.level, sum.deviation + own.deviation};
        ++count;
      }
      groups[group] = {sum.level / count, sum.deviation / count};
    }
    joined[tile] = {median_of<kGroups>([&](u32 group) { return groups[group].level; }),
                    median_of<kGroups>([&](u32 group) { return groups[group].deviation; })};
  }
};

// Running medians along each row, which keep slopes and steps and lose what is narrow.
template <u32 Size>
struct RunningMedians : OneAtATime<RunningMedians<Size>> {
  static constexpr u32 kHalf = Size / 2;

  Table<Spread> from;
  Table<Spread> to;
  bool follows_slopes;  // the levels' window narrows towards the ends of the data, so that it stays centred

  SLUICE_HOST_DEVICE void one(u64 row, u64 column) const {
    const auto near = [&](u32 place) {
      const u64 other = column + place - kHalf;
      return other < from.columns ? from.at(row, other) : Spread{};
    };
    const auto level = [&](u32 place) {
      return follows_slopes && std::isnan(near(Size - 1 - place).level) ? kNoData : near(place).level;
    };
    to.at(row, column) =
        std::isnan(near(kHalf).level)
            ? Spread{}
            : Spread{median_of<Size>(level), median_of<Size>([&](u32 place) { return near(place).deviation; })};
  }
};

// Each block's gain, as a `level`, against the same channels in the usual frame. Only powers have one, since a level
// near 0 says nothing of it. A row is a frame, and a column a block.
struct MeasureGains : OneAtATime<MeasureGains> {
  Table<Spread> tiles;
  const Spread* joined;
  Table<Spread> gains;

  SLUICE_HOST_DEVICE void one(u64 frame, u64 block) const {
    const float gain = median_of<kTilesInBlock>([&](u32 place) {
      const u64 tile = (block * kTilesInBlock) + place;
      const float ratio = tiles.at(frame, tile).level / joined[tile].level;
      return 2 * joined[tile].level > joined[tile].deviation || std::isnan(ratio) ? ratio : 1;
    });
    gains.at(frame, block) = {gain <= 0 ? 1 : gain, 1};
  }
};

// Divides the cells and their tiles by the gains, and empties the tiles that have no data. A row is a frame, and a
// column a tile.
struct RemoveGains : OneAtATime<RemoveGains> {
  CarrierCells cells;
  Table<Spread> tiles;
  Table<Spread> gains;

  SLUICE_HOST_DEVICE void one(u64 frame, u64 tile) const {
    Spread& own = tiles.at(frame, tile);
    const float factor = std::isnan(own.level) ? kNoData : 1 / gains.at(frame, tile / kTilesInBlock).level;
    own = {own.level * factor, own.deviation * factor};
    float* place = cells.row(frame) + (tile * kTile);
    Tile values = load_vector<kTile>(place);
    SLUICE_INDEPENDENT_LANES
    for (u32 lane = 0; lane < kTile; ++lane) values[lane] *= factor;
    store(values, place);
  }
};

// The bandpass within a tile: a slope, or a step before channel `step`.
struct TileShape {
  Spread before;
  Spread after;
  float slope = 0;
  u32 step = kTile;
};

// There is one row; a column is a tile.
struct ShapeTiles : OneAtATime<ShapeTiles> {
  CarrierCells cells;
  Table<Spread> bandpass;
  TileShape* shapes;

  SLUICE_HOST_DEVICE void one(u64 /*row*/, u64 tile) const {
    const auto near = [&](i64 offset) {
      const u64 other = tile + static_cast<u64>(offset);
      return other < bandpass.columns ? bandpass.at(0, other) : Spread{};
    };
    const auto rise = [&](i64 from, i64 to) { return near(to).level - near(from).level; };
    const float usual = std::fmax(std::fmax(std::abs(rise(-3, -1)), std::abs(rise(1, 3))), 0.0F);
    if (std::abs(rise(-1, 1)) > (3 * usual) + (0.75F * std::fmin(near(-1).deviation, near(1).deviation))) {
      shapes[tile] = {near(-1), near(1), 0, find_step(tile, near(-1), near(1))};
      return;
    }
    // The gentler of the slopes on either side never overshoots.
    const float left = std::isnan(rise(-1, 0)) ? rise(1, 2) : rise(-1, 0);
    const float right = std::isnan(rise(0, 1)) ? rise(-2, -1) : rise(0, 1);
    const bool agree = (left > 0 && right > 0) || (left < 0 && right < 0);
    shapes[tile] = {near(0), near(0), agree ? (std::abs(left) < std::abs(right) ? left : right) / kTile : 0};
  }

  // Where the most samples lie nearer to the level of their own side.
  [[nodiscard]] SLUICE_HOST_DEVICE u32 find_step(u64 tile, Spread before, Spread after) const {
    u32 step = 0;
    i64 votes = 0;
    i64 most_votes = 0;
    for (u32 channel = 0; channel < kTile; ++channel) {
      for (u64 frame = 0; frame < cells.frames; ++frame) {
        const float value = cells.row(frame)[(tile * kTile) + channel];
        const float from_before = std::abs(value - before.level) / before.deviation;
        const float from_after = std::abs(value - after.level) / after.deviation;
        votes += (from_before < from_after ? 1 : 0) - (from_after < from_before ? 1 : 0);
      }
      if (votes <= most_votes) continue;
      most_votes = votes;
      step = channel + 1;
    }
    return step;
  }
};

// A row is a frame, and a column a tile.
struct RemoveBandpass : OneAtATime<RemoveBandpass> {
  CarrierCells cells;
  const TileShape* shapes;

  SLUICE_HOST_DEVICE void one(u64 frame, u64 tile) const {
    float* place = cells.row(frame) + (tile * kTile);
    Tile values = load_vector<kTile>(place);
    const TileShape shape = shapes[tile];
    SLUICE_INDEPENDENT_LANES
    for (u32 lane = 0; lane < kTile; ++lane) {
      const float level = lane < shape.step ? shape.before.level : shape.after.level;
      const float deviation = lane < shape.step ? shape.before.deviation : shape.after.deviation;
      const float from_middle = static_cast<float>(static_cast<int>(lane)) - 7.5F;
      values[lane] = ((values[lane] - level) - (shape.slope * from_middle)) / deviation;
    }
    store(values, place);
  }
};

// Means over the tiles that hold nothing but noise. Medians alone would be low for noise with a long tail.
// A row is a frame, and a column a block.
struct MeasureBlocks : OneAtATime<MeasureBlocks> {
  static constexpr float kMostDeviation = 3;

  Table<Spread> tiles;
  Table<Spread> blocks;

  SLUICE_HOST_DEVICE void one(u64 frame, u64 block) const {
    const Spread* own = &tiles.at(frame, block * kTilesInBlock);
    const float level = median_of<kTilesInBlock>([&](u32 tile) { return own[tile].level; });
    const float deviation = median_of<kTilesInBlock>([&](u32 tile) { return own[tile].deviation; });
    float levels = 0;
    float variances = 0;
    float count = 0;
    for (u32 tile = 0; tile < kTilesInBlock; ++tile) {
      // One deviation of the samples is four of a tile's level.
      const bool is_noise =
          std::abs(own[tile].level - level) <= deviation && own[tile].deviation <= kMostDeviation * deviation;
      levels += is_noise ? own[tile].level : 0;
      variances += is_noise ? own[tile].deviation * own[tile].deviation : 0;
      count += is_noise ? 1.0F : 0.0F;
    }
    blocks.at(frame, block) =
        count == 0 ? Spread{level, deviation} : Spread{levels / count, std::sqrt(variances / count)};
  }
};

// Also counts the frames with data. There is one row; a column is a channel.
struct LevelFrames {
  static constexpr u32 kGpuLanes = 4;
  static constexpr float kHighest = 1e15F;  // so that no sum of cells overflows

  CarrierCells cells;
  Table<Spread> blocks;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    PerLane<float, Lanes> live{};
    for (u64 frame = 0; frame < cells.frames; ++frame) {
      const Spread own = blocks.at(frame, first / kFlattenBlock);
      const float gain = 1 / own.deviation;
      PerLane<float, Lanes> values = load_vector<Lanes>(cells.row(frame) + first);
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const float value = (values[lane] - own.level) * gain;
        const float capped = value > kHighest ? kHighest : value;
        values[lane] = capped < -kHighest ? -kHighest : capped;
        live[lane] += std::isnan(value) ? 0.0F : 1.0F;
      }
      store(values, cells.row(frame) + first);
    }
    store(live, cells.live_frames() + first);
  }
};

}  // namespace sluice::flattening
