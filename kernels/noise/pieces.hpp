// Sums over tiles, in an order that depends only on the tile's length and the number of series, and so is the same on
// both devices and in any window.
//
// A tile is cut into pieces. One series of one piece is a slot, and slots are worked on in blocks. Position p of a slot
// goes to partial sum p mod `ways`, and those are then added in turn.
//
// An Op has these members, and is instantiated from pieces_cpu.hpp and pieces_gpu.cuh:
//   Value, Sum        the types of the samples and of the sums
//   kTerms, kSums     how many Values a slot's additions need, and how many sums it has
//   add(sums, sample, terms)
//   run(block)        the steps of one block, each of which is done for all its slots before the next begins
#pragma once

#include "sluice/kernels/base/divisor.hpp"
#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/noise/batch.hpp"
#include "sluice/kernels/noise/tiling.hpp"

namespace sluice {

struct TilePiece {
  u64 first;  // its first position, counted through the whole array
  u32 size;
  u32 spacing;  // of the runs of a sample, or 0 if its positions are consecutive
};

class Pieces {
 public:
  static constexpr u32 kLongest = 1024;
  static constexpr u32 kMostWays = 16;

  // Pieces of equal length, up to `longest`. The array's rows may go on beyond the tiling's length.
  static Pieces cutting(const Tiling& tiling, u32 longest, u64 row_length) {
    return {tiling, static_cast<u32>(ceil_div(tiling.tile, ceil_div(tiling.tile, longest))), row_length, false};
  }
  // Those that read fastest: short enough for a block to take whole cache lines of each position.
  static Pieces cutting(const Tiling& tiling, u64 row_length) {
    return cutting(tiling, tiling.inner < kFewSeries ? kLongest : kLongest / 4, row_length);
  }
  // One piece for each tile, which holds short runs from all over it. `positions` is a power of two.
  static Pieces sampling(const Tiling& tiling, u32 positions) { return {tiling, positions, tiling.length, true}; }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 count() const { return count_; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 inner() const { return tiling_.inner; }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 per_tile() const { return per_tile_.value(); }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 tile_of(u64 piece) const { return per_tile_.quotient(piece); }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 ways() const { return ways_; }
  // The pieces of a tile are added up in ways too.
  [[nodiscard]] u32 join_ways() const {
    return static_cast<u32>(std::min<u64>(ceil_div(ceil_div(tiling_.tile, positions_), 8), 32));
  }
  // The samples of one partial sum, a multiple of four. Blanks make up the number.
  [[nodiscard]] u32 rows() const { return rows_; }
  [[nodiscard]] u32 padded_size() const { return ways_ * rows_; }
  [[nodiscard]] u32 most_size() const { return std::min(positions_, padded_size()); }
  // So many of a piece's positions at a time are neighbours in the array.
  [[nodiscard]] u32 run() const { return samples_ ? kMostWays : padded_size(); }

  // One past the last is empty.
  [[nodiscard]] SLUICE_HOST_DEVICE TilePiece at(u64 index) const {
    if (index >= count_) return {};
    const u64 tile_row = tile_of(index);
    const u64 row = tiles_.quotient(tile_row);
    const u64 tile = tile_row - (row * tiles_.value());
    const u64 before = std::min((index - (tile_row * per_tile())) * positions_, tiling_.size_of(tile));
    const u64 left = tiling_.size_of(tile) - before;
    const auto size = static_cast<u32>(std::min<u64>(left, positions_));
    return {(row * row_length_) + tiling_.begin_of(tile) + before, size,
            samples_ && left > size ? static_cast<u32>(left) / (positions_ / kMostWays) : 0};
  }

  // How far from a piece's first position its sample is. Each batch of runs has a shift of its own, so that no period
  // of the signal matches them all.
  [[nodiscard]] SLUICE_HOST_DEVICE static u32 offset_of(const TilePiece& piece, u32 sample) {
    if (piece.spacing == 0) return sample;
    const u32 run = sample / kMostWays;
    const u32 share = run / kBatchRows * 0x9e3779b9U;
    return (run * piece.spacing) + static_cast<u32>((u64{piece.spacing - kMostWays + 1} * share) >> 32U) +
           (sample % kMostWays);
  }

 private:
  static constexpr u64 kFewSeries = 8;

  // Few series need several ways, so that a GPU's threads have neighbouring samples.
  static u32 ways_for(u64 positions, u64 inner) {
    if (inner == 1 && positions > kLongest / 4) return kMostWays;  // which are then the lanes of a CPU
    const u64 for_neighbours = std::min(ceil_div(kFewSeries, inner), ceil_div(positions, 24));
    return static_cast<u32>(std::max(ceil_div(positions, kLongest / kMostWays), for_neighbours));
  }

  Pieces(const Tiling& tiling, u32 positions, u64 row_length, bool samples)
      : tiling_(tiling),
        row_length_(row_length),
        tiles_(std::max<u64>(tiling.tiles(), 1)),
        per_tile_(samples ? 1 : ceil_div(std::clamp<u64>(tiling.length, 1, tiling.tile), positions)),
        count_(tiling.outer * tiling.tiles() * per_tile()),
        positions_(positions),
        ways_(samples ? kMostWays : ways_for(positions, tiling.inner)),
        rows_(static_cast<u32>(ceil_to(ceil_div(std::clamp<u64>(tiling.length, 1, positions), ways_), 4))),
        samples_(samples) {}

  Tiling tiling_;
  u64 row_length_;
  WideDivisor tiles_;
  Divisor per_tile_;
  u64 count_;
  u32 positions_;
  u32 ways_;
  u32 rows_;
  bool samples_;
};

// A block's slots are `pieces` consecutive pieces of `width` series each. If that is not all of them, it has one piece.
struct BlockShape {
  u32 pieces = 1;
  u32 width = 0;
  u64 strips = 1;  // of that width, across the series

  // Strips are of about equal width, a multiple of `granule`.
  BlockShape(u64 inner, u32 most_slots, u32 granule) {
    if (inner <= most_slots) {
      width = static_cast<u32>(inner);
      pieces = most_slots / width;
    } else {
      width = static_cast<u32>(ceil_to(ceil_div(inner, ceil_div(inner, most_slots / granule * granule)), granule));
      strips = ceil_div(inner, width);
    }
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32 slots() const { return pieces * width; }
};

// What an Op's steps see of one slot. `series.batch(position_of)` gives any of its samples, and blanks past its size.
template <class Op, class Series>
struct Slot {
  using Value = typename Op::Value;
  using Sums = std::array<typename Op::Sum, Op::kSums>;
  using Terms = std::array<Value, Op::kTerms>;

  u64 result;  // its place in an array [outer][tile][inner]
  u64 part;    // and in one [piece][inner]
  u32 size;
  Series series;
  const typename Op::Sum* sum_planes;
  u32 sum_pitch;
  Value* term_planes;
  u32 term_pitch;

  [[nodiscard]] SLUICE_HOST_DEVICE Sums sums() const {
    Sums all;
    for (u32 index = 0; index < Op::kSums; ++index) all[index] = sum_planes[index * sum_pitch];
    return all;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE Value term(u32 index) const { return term_planes[index * term_pitch]; }
  SLUICE_HOST_DEVICE void set_terms(const Terms& terms) const {
    for (u32 index = 0; index < Op::kTerms; ++index) term_planes[index * term_pitch] = terms[index];
  }
};

struct PieceInput {
  Pieces pieces;
  AnySamples samples;
  const std::uint8_t* skipped = nullptr;  // not 0 for each position whose samples are to be blanks
};

template <class Op>
void sum_pieces_on_cpu(Crew& crew, const PieceInput& input, const Op& op);
template <class Op>
void sum_pieces_on_gpu(const Queue& queue, const PieceInput& input, const Op& op);

template <class Op>
void sum_pieces(const Queue& queue, const PieceInput& input, const Op& op) {
  if (input.pieces.count() == 0) return;
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return sum_pieces_on_gpu(queue, input, op);
  }
  sum_pieces_on_cpu(queue.crew(), input, op);
}

}  // namespace sluice
