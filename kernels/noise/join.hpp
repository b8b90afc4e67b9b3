// Adds up the sums of each tile's pieces, in the same order on both devices.
//
// An Op has these members, and is instantiated from pieces_cpu.hpp and pieces_gpu.cuh:
//   Part, Total           the sums of one piece, and of several
//   add(total, more)      for either
//   wants(at)             whether this place in an array [outer][tile][inner] is to be joined
//   finish(at, total)
#pragma once

#include "sluice/kernels/noise/pieces.hpp"

namespace sluice {

template <class Op>
struct Join {
  u64 results;
  WideDivisor inner;
  u32 per_tile;
  u32 ways;
  const typename Op::Part* parts;  // [piece][inner]
  Op op;

  [[nodiscard]] SLUICE_HOST_DEVICE typename Op::Total sum_way(u64 at, u32 way) const {
    const u64 tile = inner.quotient(at);
    const typename Op::Part* first = parts + at + (tile * (per_tile - 1) * inner.value());
    typename Op::Total total{};
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (u32 piece = way; piece < per_tile; piece += ways) Op::add(total, first[piece * inner.value()]);
    return total;
  }
};

template <class Op>
void join_on_cpu(Crew& crew, const Join<Op>& join);
template <class Op>
void join_on_gpu(const Queue& queue, const Join<Op>& join);

template <class Op>
void join_pieces(const Queue& queue, const Pieces& pieces, const typename Op::Part* parts, const Op& op) {
  const Join<Op> join{pieces.count() / pieces.per_tile() * pieces.inner(),
                      WideDivisor(pieces.inner()),
                      pieces.per_tile(),
                      pieces.join_ways(),
                      parts,
                      op};
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return join_on_gpu(queue, join);
  }
  join_on_cpu(queue.crew(), join);
}

}  // namespace sluice
