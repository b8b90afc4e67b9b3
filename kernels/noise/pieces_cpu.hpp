// A block of slots on the CPU: it lies in the cache, and each slot is a vector lane. The long pieces of a lone series
// lie as they do in memory instead, and each way is a lane.
#pragma once

#include <cstring>
#include <numeric>
#include <span>

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/device/tile.hpp"
#include "sluice/kernels/noise/few_numbers.hpp"
#include "sluice/kernels/noise/join.hpp"

namespace sluice {

// The samples of a block, as [position][slot].
template <class Value>
class CpuPieceSamples {
 public:
  static constexpr u32 kLanes = 16;
  static constexpr u32 kMostSlots = 256;

  static bool has_ways_in_lanes(const Pieces& pieces) { return pieces.inner() == 1 && pieces.ways() == kLanes; }

  static BlockShape shape_for(const Pieces& pieces) {
    if (has_ways_in_lanes(pieces)) return {1, 4, 1};
    // Few series are read in one run and then turned, so they need room twice, and a small block is the faster.
    const u32 slots = (pieces.inner() < kLeastWide ? kRoom / 4 : kRoom) / pieces.padded_size();
    return {pieces.inner(), std::clamp(slots / kLanes * kLanes, kLanes, kMostSlots), kLanes};
  }

  CpuPieceSamples(const PieceInput& input, const BlockShape& shape)
      : input_(input),
        reader_(input.samples.type, input.samples.data),
        shape_(shape),
        pitch_(static_cast<u32>(ceil_to(shape.slots(), kLanes))) {}

  [[nodiscard]] const Value* data() const { return memory_.data(); }
  [[nodiscard]] u32 pitch() const { return pitch_; }

  // With the ways in lanes: the samples of one piece.
  [[nodiscard]] const Value* along(u64 piece) const { return &memory_[gathered_at(piece)]; }

  // Reads `columns` series of each piece, from series `left` on.
  [[gnu::noinline]] void read(std::span<const TilePiece> pieces, u64 left, u32 columns) {
    const bool lies_along = has_ways_in_lanes(input_.pieces);
    lies_along ? gather(pieces) : read_across(pieces, left, columns);
    for (u32 index = 0; index < pieces.size() && input_.skipped != nullptr; ++index) {
      for (u32 position = 0; position < pieces[index].size; ++position) {
        if (input_.skipped[pieces[index].first + Pieces::offset_of(pieces[index], position)] != 0)
          blank(lies_along ? gathered(index) + position : row(position) + (index * shape_.width), columns);
      }
    }
  }

 private:
  static constexpr u32 kRoom = std::max<u32>((256 << 10) / sizeof(Value), 2 * kLanes * Pieces::kLongest);
  static constexpr u32 kLeastWide = 48;
  static constexpr u32 kRowsAhead = 8;

  Value* row(u32 position) { return memory_.data() + (position * pitch_); }
  [[nodiscard]] u32 gathered_size() const {
    return has_ways_in_lanes(input_.pieces) ? input_.pieces.padded_size() : input_.pieces.most_size();
  }
  [[nodiscard]] u64 gathered_at(u64 piece) const { return (kRoom / 2) + (piece * gathered_size() * shape_.width); }
  Value* gathered(u64 piece) { return &memory_[gathered_at(piece)]; }
  static void blank(Value* first, u64 count) { std::fill_n(first, count, blank_sample<Value>()); }

  void read_across(std::span<const TilePiece> pieces, u64 left, u32 columns) {
    const u32 size = input_.pieces.most_size();
    if (shape_.strips == 1 && shape_.width < kLeastWide) {
      gather(pieces);
      shape_.width == 1 ? turn_samples(pieces.size()) : turn_rows(pieces.size());
    } else {
      for (u32 index = 0; index < pieces.size(); ++index) read_rows(pieces[index], index * shape_.width, left, columns);
    }
    const auto filled = static_cast<u32>(((pieces.size() - 1) * shape_.width) + columns);
    for (u32 position = 0; position < size && filled < pitch_; ++position)
      blank(row(position) + filled, pitch_ - filled);
    blank(row(size), u64{input_.pieces.padded_size() - size} * pitch_);
  }

  void read_rows(const TilePiece& piece, u32 slot, u64 left, u32 columns) {
    const Pieces& pieces = input_.pieces;
    const u64 bytes = size_of(input_.samples.type);
    const auto first_of = [&](u32 position) {
      return ((piece.first + Pieces::offset_of(piece, position)) * pieces.inner()) + left;
    };
    for (u32 position = 0; position < piece.size; ++position) {
      prefetch(input_.samples.data, first_of(position + kRowsAhead) * bytes, columns * bytes);
      reader_.read(first_of(position), columns, row(position) + slot);
    }
    for (u32 position = piece.size; position < pieces.most_size(); ++position) blank(row(position) + slot, columns);
  }

  // Reads the pieces as [piece][position][series]. Runs that adjoin are read as one.
  void gather(std::span<const TilePiece> pieces) {
    const u64 width = shape_.width;
    u64 first = 0;
    u64 count = 0;
    Value* to = gathered(0);
    for (u64 index = 0; index < pieces.size(); ++index) {
      const TilePiece& piece = pieces[index];
      for (u32 top = 0; top < piece.size; top += input_.pieces.run()) {
        const u64 next = (piece.first + Pieces::offset_of(piece, top)) * width;
        if (next != first + count || gathered(index) + (top * width) != to + count) {
          if (count != 0) reader_.read(first, count, to);
          first = next;
          count = 0;
          to = gathered(index) + (top * width);
        }
        count += std::min(piece.size - top, input_.pieces.run()) * width;
      }
      blank(gathered(index) + (piece.size * width), (gathered_size() - piece.size) * width);
    }
    if (count != 0) reader_.read(first, count, to);
  }

  void turn_rows(u64 pieces) {
    constexpr u32 kStep = 16;  // positions, whose cache lines stay at hand
    const u32 size = input_.pieces.most_size();
    const u32 width = shape_.width;
    // It moves whole vectors where the row has room. The next piece overwrites what they spill.
    for (u32 top = 0; top < size; top += kStep) {
      for (u64 index = 0; index < pieces; ++index) {
        const Value* from = gathered(index) + (top * width);
        for (u32 position = top; position < std::min(top + kStep, size); ++position, from += width) {
          Value* to = row(position) + (index * width);
          const u32 room = std::min(pitch_ - static_cast<u32>(index * width), width + 3) / 4 * 4;
          u32 column = 0;
          for (; column < room; column += 4) std::memcpy(to + column, from + column, 4 * sizeof(Value));
          for (; column < width; ++column) to[column] = from[column];
        }
      }
    }
  }

  // The same for one series, in squares of four by four.
  void turn_samples(u64 pieces) {
    if constexpr (sizeof(Value) > 8) {
      turn_rows(pieces);
    } else {
      with_widest_simd(
          [from = gathered(0), to = row(0), size = u64{input_.pieces.most_size()}, pitch = u64{pitch_}, pieces] {
            for (u64 top = 0; top < size; top += kLanes) {
              for (u64 piece = 0; piece < pieces; piece += 4) {
                for (u64 position = top; position < std::min(top + kLanes, size); position += 4)
                  turn_square(from + (piece * size) + position, size, to + (position * pitch) + piece, pitch);
              }
            }
          });
    }
  }

  static void turn_square(const Value* from, u64 from_pitch, Value* to, u64 to_pitch) {
    using Word = std::conditional_t<sizeof(Value) == 4, u32, u64>;
    typedef Word Four __attribute__((vector_size(4 * sizeof(Word))));  // NOLINT(modernize-use-using)
    Four rows[4];                                                      // NOLINT(*-avoid-c-arrays)
    unrolled<4>([&](u32 index) { std::memcpy(&rows[index], from + (index * from_pitch), sizeof(Four)); });
    unrolled<2>([&](u32 /*round*/) {
      const Four first = rows[0];
      const Four second = rows[1];
      rows[0] = __builtin_shufflevector(first, rows[2], 0, 4, 1, 5);
      rows[1] = __builtin_shufflevector(first, rows[2], 2, 6, 3, 7);
      rows[2] = __builtin_shufflevector(second, rows[3], 0, 4, 1, 5);
      rows[3] = __builtin_shufflevector(second, rows[3], 2, 6, 3, 7);
    });
    unrolled<4>([&](u32 index) { std::memcpy(to + (index * to_pitch), &rows[index], sizeof(Four)); });
  }

  const PieceInput& input_;
  SampleReader reader_;
  BlockShape shape_;
  u32 pitch_;
  alignas(64) std::array<Value, kRoom + kLanes> memory_;
};

// One slot's samples among them.
template <class Value>
struct CpuSeries {
  const Value* first;
  u32 pitch;
  u32 size;

  template <class PositionOf>
  [[nodiscard]] Batch<Value> batch(const PositionOf& position_of) const {
    Batch<Value> values;
    unrolled<kBatchRows>([&](u32 index) {
      const u32 position = position_of(index);
      values[index] = position < size ? first[position * pitch] : blank_sample<Value>();
    });
    return values;
  }
};

template <class Op>
class CpuPieceBlock {
 public:
  using Value = typename Op::Value;
  using Samples = CpuPieceSamples<Value>;
  using OwnSlot = Slot<Op, CpuSeries<Value>>;

  CpuPieceBlock(const PieceInput& input, const BlockShape& shape, u64 number)
      : pieces_(input.pieces),
        width_(shape.width),
        first_piece_(number / shape.strips * shape.pieces),
        count_(static_cast<u32>(std::min<u64>(shape.pieces, pieces_.count() - first_piece_))),
        left_(number % shape.strips * shape.width),
        columns_(static_cast<u32>(std::min<u64>(pieces_.inner() - left_, shape.width))),
        samples_(input, shape) {
    for (u32 index = 0; index < count_; ++index) held_[index] = pieces_.at(first_piece_ + index);
  }

  template <class Test>
  bool any_slot(const Test& test) {
    bool found = false;
    for_each_slot([&](const OwnSlot& slot) { found = found || test(slot.result); });
    return found;
  }

  template <class Visit>
  void for_each_slot(const Visit& visit) {
    for (u32 index = 0, slot = 0; index < count_; ++index) {
      const u64 result = (pieces_.tile_of(first_piece_ + index) * pieces_.inner()) + left_;
      const u64 part = ((first_piece_ + index) * pieces_.inner()) + left_;
      for (u32 column = 0; column < columns_; ++column, ++slot) {
        visit(OwnSlot{result + column, part + column, held_[index].size, series_of(index, slot), &sums_[slot], kSlots,
                      &terms_[slot], kSlots});
      }
    }
  }

  void read() { samples_.read({held_.data(), count_}, left_, columns_); }

  void sum() {
    if (Samples::has_ways_in_lanes(pieces_)) {
      return with_widest_simd([this] {
        for (u32 slot = 0; slot < count_; ++slot) sum_along(slot);
      });
    }
    with_widest_simd([this] {
      for (u32 slot = 0; slot < samples_.pitch(); slot += kLanes) sum_across(slot);
    });
  }

 private:
  static constexpr u32 kLanes = Samples::kLanes;
  static constexpr u64 kSlots = Samples::kMostSlots;
  using LaneTerms = std::array<PerLane<Value, kLanes>, Op::kTerms>;
  using LaneSums = std::array<PerLane<typename Op::Sum, kLanes>, Op::kSums>;

  [[nodiscard]] CpuSeries<Value> series_of(u32 piece, u32 slot) const {
    if (Samples::has_ways_in_lanes(pieces_)) return {samples_.along(piece), 1, held_[piece].size};
    return {samples_.data() + slot, samples_.pitch(), held_[piece].size};
  }

  void sum_along(u64 slot) {
    LaneTerms terms;
    unrolled<Op::kTerms>([&](u32 index) { terms[index].fill(terms_[(index * kSlots) + slot]); });
    const LaneSums ways = sum_rows(samples_.along(slot), kLanes, terms);
    unrolled<Op::kSums>([&](u32 index) {
      sums_[(index * kSlots) + slot] = std::accumulate(ways[index].begin(), ways[index].end(), typename Op::Sum{});
    });
  }

  void sum_across(u64 first) {
    const u64 slots = ((count_ - 1) * width_) + columns_;
    if (first >= slots) return;
    LaneTerms terms{};
    for (u64 index = 0; index < Op::kTerms; ++index) {
      const Value* from = &terms_[(index * kSlots) + first];
      terms[index] = first + kLanes <= slots ? load_vector<kLanes>(from)
                                             : load_vector<kLanes>(from, static_cast<u32>(slots - first));
    }
    LaneSums total{};
    for (u64 way = 0; way < pieces_.ways(); ++way) {
      const u64 pitch = samples_.pitch();
      const LaneSums sums = sum_rows(samples_.data() + (way * pitch) + first, pitch * pieces_.ways(), terms);
      unrolled<Op::kSums>([&](u32 index) {
        SLUICE_INDEPENDENT_LANES
        for (u64 lane = 0; lane < kLanes; ++lane) total[index][lane] += sums[index][lane];
      });
    }
    for (u64 index = 0; index < Op::kSums; ++index) store(total[index], &sums_[(index * kSlots) + first]);
  }

  [[nodiscard]] LaneSums sum_rows(const Value* samples, u64 stride, const LaneTerms& lane_terms) const {
    LaneSums partial{};
    for (u32 rows = pieces_.rows(); rows != 0; rows -= 4, samples += 4 * stride) {
      SLUICE_INDEPENDENT_LANES
      for (u64 lane = 0; lane < kLanes; ++lane) {
        typename OwnSlot::Terms terms;
        typename OwnSlot::Sums sums;
        unrolled<Op::kTerms>([&](u32 index) { terms[index] = lane_terms[index][lane]; });
        unrolled<Op::kSums>([&](u32 index) { sums[index] = partial[index][lane]; });
        unrolled<4>([&](u32 step) { Op::add(sums, samples[(step * stride) + lane], terms); });
        unrolled<Op::kSums>([&](u32 index) { partial[index][lane] = sums[index]; });
      }
    }
    return partial;
  }

  const Pieces& pieces_;
  u32 width_;
  u64 first_piece_;
  u32 count_;
  u64 left_;     // its first series
  u32 columns_;  // the series that it has
  std::array<TilePiece, kSlots> held_;
  alignas(64) std::array<Value, Op::kTerms * kSlots> terms_;
  alignas(64) std::array<typename Op::Sum, Op::kSums * kSlots> sums_;
  Samples samples_;
};

template <class Op>
void sum_pieces_on_cpu(Crew& crew, const PieceInput& input, const Op& op) {
  const BlockShape shape = CpuPieceBlock<Op>::Samples::shape_for(input.pieces);
  const u64 blocks = ceil_div(input.pieces.count(), shape.pieces) * shape.strips;
  const u64 task_blocks = ceil_div(kTaskSamples, u64{shape.slots()} * input.pieces.padded_size());
  crew.share_out(ceil_div(blocks, task_blocks), [&](u64 task, u64 /*worker*/) {
    for (u64 number = task * task_blocks; number < std::min((task + 1) * task_blocks, blocks); ++number) {
      CpuPieceBlock<Op> block(input, shape, number);
      op.run(block);
    }
  });
}

template <class Op>
void join_on_cpu(Crew& crew, const Join<Op>& join) {
  const u64 task_results = ceil_div(kTaskSamples / 16, join.per_tile);
  crew.share_out(ceil_div(join.results, task_results), [&](u64 task, u64 /*worker*/) {
    for (u64 at = task * task_results; at < std::min((task + 1) * task_results, join.results); ++at) {
      if (!join.op.wants(at)) continue;
      typename Op::Total total = join.sum_way(at, 0);
      for (u32 way = 1; way < join.ways; ++way) Op::add(total, join.sum_way(at, way));
      join.op.finish(at, total);
    }
  });
}

}  // namespace sluice
