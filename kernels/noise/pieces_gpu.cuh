// A block of slots on the GPU. Each thread makes one partial sum, and a second pass finds its samples in the cache.
#pragma once

#include "sluice/kernels/noise/columns.cuh"
#include "sluice/kernels/noise/join.hpp"

namespace sluice {

struct GpuPiecePlan {
  BlockShape shape;
  Divisor strips;
  Divisor width;
  Divisor ways;
  Divisor slots;
};

// One series of one piece, in the device's memory.
template <class Value>
struct GpuSeries {
  const PieceInput& input;
  TilePiece piece;
  u64 series;

  [[nodiscard]] __device__ u64 first() const { return (piece.first * input.pieces.inner()) + series; }

  template <class PositionOf>
  [[nodiscard]] __device__ Batch<Value> batch(const PositionOf& position_of) const {
    Batch<u32> rows;
    u32 present = 0;  // a bit for each
    unrolled<kBatchRows>([&](u32 index) {
      const u32 position = position_of(index);
      rows[index] = Pieces::offset_of(piece, position);
      const bool exists =
          position < piece.size && (input.skipped == nullptr || input.skipped[piece.first + rows[index]] == 0);
      present |= exists ? 1U << index : 0;
    });
    return load_batch<Value>(
        input.samples, first(), [&](u32 index) { return rows[index] * input.pieces.inner(); },
        [&](u32 index) { return (present & (1U << index)) != 0; });
  }
};

template <class Op>
class GpuPieceBlock {
 public:
  using Value = typename Op::Value;
  using OwnSlot = Slot<Op, GpuSeries<Value>>;
  static constexpr u32 kSumPitch = kThreadsPerBlock + Pieces::kMostWays;

  struct Shared {
    typename Op::Sum sums[Op::kSums][kSumPitch];  // [way][slot], at an odd pitch
    Value terms[Op::kTerms][kThreadsPerBlock];
    TilePiece pieces[kThreadsPerBlock];
  };

  __device__ GpuPieceBlock(const PieceInput& input, const GpuPiecePlan& plan, Shared& shared)
      : input_(input), plan_(plan), shared_(shared) {
    const auto [group, strip] = divide(blockIdx.x, plan.strips);
    first_piece_ = u64{group} * plan.shape.pieces;
    left_ = u64{strip} * plan.shape.width;
  }

  template <class Test>
  __device__ bool any_slot(const Test& test) const {
    bool found = false;
    with_own_slot([&](const OwnSlot& slot) { found = test(slot.result); });
    return __syncthreads_or(found) != 0;
  }

  template <class Visit>
  __device__ void for_each_slot(const Visit& visit) const {
    with_own_slot(visit);
    __syncthreads();
  }

  __device__ void read() const {
    if (threadIdx.x < plan_.shape.pieces) shared_.pieces[threadIdx.x] = input_.pieces.at(first_piece_ + threadIdx.x);
    __syncthreads();
  }

  __device__ void sum() const {
    const u32 slots = plan_.shape.slots();
    const u32 way_pitch = slots | 1U;
    const auto [line, column] = divide(threadIdx.x, plan_.width);
    const auto [piece, way] = divide(line, plan_.ways);
    if (piece < plan_.shape.pieces && left_ + column < input_.pieces.inner()) {
      const u32 slot = (piece * plan_.shape.width) + column;
      typename OwnSlot::Terms terms;
      for (u32 index = 0; index < Op::kTerms; ++index) terms[index] = shared_.terms[index][slot];
      const auto sums = sum_way({input_, shared_.pieces[piece], left_ + column}, way, terms);
      for (u32 index = 0; index < Op::kSums; ++index) shared_.sums[index][(way * way_pitch) + slot] = sums[index];
    }
    __syncthreads();
    if (plan_.ways.value() == 1) return;
    for (u32 item = threadIdx.x; item < Op::kSums * slots; item += blockDim.x) {
      const auto [index, slot] = divide(item, plan_.slots);
      typename Op::Sum* ways = &shared_.sums[index][slot];
      typename Op::Sum total = ways[0];
      for (u32 next = 1; next < plan_.ways.value(); ++next) total += ways[next * way_pitch];
      ways[0] = total;
    }
    __syncthreads();
  }

 private:
  __device__ typename OwnSlot::Sums sum_way(const GpuSeries<Value>& series, u32 position,
                                            const typename OwnSlot::Terms& terms) const {
    const u32 ways = plan_.ways.value();
    const TilePiece& piece = series.piece;
    const u64 inner = input_.pieces.inner();
    const u64 pitch = (piece.spacing == 0 ? ways : piece.spacing) * inner;
    typename OwnSlot::Sums sums{};
#pragma unroll 1
    for (u32 rows = divide(piece.size + ways - 1 - position, plan_.ways).quotient; rows != 0;
         rows -= min(rows, kBatchRows)) {
      const u64 first = series.first() + (Pieces::offset_of(piece, position) * inner);
      const Batch<Value> samples = input_.skipped == nullptr
                                       ? load_column<Value>(input_.samples, first, pitch, rows)
                                       : series.batch([&](u32 row) { return position + (row * ways); });
      unrolled<kBatchRows>([&](u32 row) { Op::add(sums, samples[row], terms); });
      position += kBatchRows * ways;
    }
    return sums;
  }

  template <class Visit>
  __device__ void with_own_slot(const Visit& visit) const {
    const u32 slot = threadIdx.x;
    if (slot >= plan_.shape.slots()) return;
    const auto [piece, column] = divide(slot, plan_.width);
    const Pieces& pieces = input_.pieces;
    const u64 series = left_ + column;
    if (series >= pieces.inner() || first_piece_ + piece >= pieces.count()) return;
    const GpuSeries<Value> samples{input_, shared_.pieces[piece], series};
    visit(OwnSlot{(pieces.tile_of(first_piece_ + piece) * pieces.inner()) + series,
                  ((first_piece_ + piece) * pieces.inner()) + series, samples.piece.size, samples,
                  &shared_.sums[0][slot], kSumPitch, &shared_.terms[0][slot], kThreadsPerBlock});
  }

  const PieceInput& input_;
  const GpuPiecePlan& plan_;
  Shared& shared_;
  u64 first_piece_;
  u64 left_;  // its first series
};

template <class Op>
__global__ void __launch_bounds__(kThreadsPerBlock, sizeof(typename Op::Value) * Op::kSums > 32 ? 2 : 4)
    piece_kernel(const __grid_constant__ PieceInput input, const __grid_constant__ GpuPiecePlan plan,
                 const __grid_constant__ Op op) {
  __shared__ typename GpuPieceBlock<Op>::Shared shared;
  GpuPieceBlock<Op> block(input, plan, shared);
  op.run(block);
}

template <class Op>
void sum_pieces_on_gpu(const Queue& queue, const PieceInput& input, const Op& op) {
  const Pieces& pieces = input.pieces;
  const u32 most_slots = kThreadsPerBlock / pieces.ways();
  const BlockShape shape(pieces.inner(), most_slots, most_slots < kWarpSize ? 8 : kWarpSize);
  const auto threads = static_cast<u32>(ceil_to(shape.slots() * pieces.ways(), kWarpSize));
  launch_shaped(queue, {ceil_div(pieces.count(), shape.pieces) * shape.strips, threads}, piece_kernel<Op>, input,
                {shape, Divisor(shape.strips), Divisor(shape.width), Divisor(pieces.ways()), Divisor(shape.slots())},
                op);
}

// A block has the ways of `width` results.
template <class Op>
__global__ void __launch_bounds__(kThreadsPerBlock) join_kernel(const __grid_constant__ Join<Op> join, u32 width) {
  using Total = typename Op::Total;
  alignas(Total) __shared__ std::byte memory[kThreadsPerBlock * sizeof(Total)];
  auto* totals = reinterpret_cast<Total*>(memory);
  const u64 at = (u64{blockIdx.x} * width) + (threadIdx.x % width);
  const bool is_wanted = at < join.results && join.op.wants(at);
  if (is_wanted) totals[threadIdx.x] = join.sum_way(at, threadIdx.x / width);
  __syncthreads();
  if (!is_wanted || threadIdx.x >= width) return;
  Total total = totals[threadIdx.x];
  for (u32 way = 1; way < join.ways; ++way) Op::add(total, totals[(way * width) + threadIdx.x]);
  join.op.finish(at, total);
}

template <class Op>
void join_on_gpu(const Queue& queue, const Join<Op>& join) {
  const u32 width = std::min(kThreadsPerBlock / join.ways, kWarpSize);
  launch_shaped(queue, {ceil_div(join.results, width), width * join.ways}, join_kernel<Op>, join, width);
}

}  // namespace sluice
