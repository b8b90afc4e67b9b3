// How a fused kernel hands its pieces to the host, and says that it is done.
#pragma once

#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/fused/tile_protocol.hpp"
#include "sluice/kernels/select/page.hpp"

namespace sluice {

struct PieceWriter {
  const Page& page;
  GridTally& tally;

  // For one thread of the grid.
  __device__ void start_clock() const { tally.started_at = device_nanoseconds(); }

  __device__ void append(const LocatedSample& piece) const {
    const u32 place = atomicAdd(&tally.pieces, 1);
    if (place >= page.capacity) return;
    reinterpret_cast<LocatedSample*>(page.pieces)[place] = piece;
    __threadfence_system();  // the host must have it before the receipt
  }

  // For one thread of each block, once the block is done.
  __device__ void sign_if_last_block() const {
    if (gridDim.x > 1) {
      __threadfence();
      if (atomicInc(&tally.blocks_done, gridDim.x - 1) != gridDim.x - 1) return;
      __threadfence();
    }
    const u64 elapsed = device_nanoseconds() - static_cast<volatile u64&>(tally.started_at);
    static_cast<volatile u64&>(page.receipt->bits) = Receipt::of(atomicExch(&tally.pieces, 0), elapsed).bits;
  }
};

}  // namespace sluice
