#include <atomic>
#include <cuda/atomic>

#include "sluice/kernels/device/multiprocessors.cuh"
#include "sluice/kernels/fused/piece_writer.cuh"
#include "sluice/kernels/fused/tile.cuh"

namespace sluice {
namespace {

using Packed = unsigned long long;  // a sum above the complement of its cell, so that the greatest is the winner

using SharedOrder = cuda::atomic_ref<u64, cuda::thread_scope_block>;

constexpr u32 kFewTiles = 256;                // too few to fill the GPU, so each gets all the threads it can use
constexpr i64 kWatchersApart = 600;           // clock cycles: together, about a round trip on the link
constexpr u32 kResidentPatience = 1'000'000;  // polls, each a round trip on the link: about a second

struct Job {
  TileSearch search;
  const std::byte* frames;
  u32 frame_count;
  GridTally* tally;
  Page page;
  Mailbox* mailbox;  // makes the kernel resident
  TileOrder last_order;
  ThreadShares shares;
};

struct Output {
  const Job& job;
  PieceWriter writer;

  __device__ void append(u32 frame, u32 cell, u32 sum) const {
    writer.append({job.search.key_offset + sum, (frame * job.search.window.sums_per_frame()) + cell});
  }

  __device__ void append(u32 frame, Packed best) const {
    if (best != 0) append(frame, ~static_cast<u32>(best), static_cast<u32>(best >> 32U));
  }

  // The last of a frame's tiles to finish reports for them all.
  __device__ void append_if_last_tile(u32 frame, Packed best) const {
    if (job.search.tiles_per_frame > 1) {
      FrameTally& tally = reinterpret_cast<FrameTally*>(job.tally + 1)[frame];
      if (best != 0) atomicMax(&tally.best, best);
      __threadfence();
      if (atomicInc(&tally.tiles_done, job.search.tiles_per_frame - 1) != job.search.tiles_per_frame - 1) return;
      __threadfence();
      best = atomicExch(&tally.best, 0);
    }
    append(frame, best);
  }
};

// `tile_best` starts as 0 and is left so.
__device__ void search_tile(const Tile& tile, const Output& output, u32 frame, Packed& tile_best) {
  const Epilogue epilogue = tile.search.epilogue;
  u32 least = tile.search.least_sum;
  Packed best = 0;
  const auto found = [&](u32 row, u32 column, u32 sum) {
    if (epilogue != Epilogue::local_maxima) {
      best = max(best, (Packed{sum} << 32U) | ~tile.cell_of(row, column));
      least = sum;
    } else if (tile.is_local_maximum(row, column, sum)) {
      output.append(frame, tile.cell_of(row, column), sum);
    }
  };
  visit_width(tile.search.window.across.window, [&](auto width) { tile.scan<width()>(least, found); });
  if (__any_sync(kWholeWarp, best != 0)) {
    for (int partner = kWarpSize / 2; partner > 0; partner /= 2)
      best = max(best, __shfl_xor_sync(kWholeWarp, best, partner));
    if (threadIdx.x % kWarpSize == 0 && epilogue == Epilogue::partial_maxima) output.append(frame, best);
    if (threadIdx.x % kWarpSize == 0 && epilogue == Epilogue::frame_maximum) atomicMax(&tile_best, best);
  }
  __syncthreads();
  if (threadIdx.x == 0 && epilogue == Epilogue::frame_maximum)
    output.append_if_last_tile(frame, atomicExch(&tile_best, 0));
}

// The last warps watch the host, and the first to see an order passes it on in `latest`. No barrier follows: the
// others' reads are still on the link, and end while the rest of the block loads the samples.
__device__ TileOrder await_order(Mailbox& mailbox, TileOrder last, SharedOrder latest) {
  const u32 watcher = (blockDim.x - 1 - threadIdx.x) / kWarpSize;
  const auto seen = [&] { return TileOrder{latest.load(cuda::memory_order_acquire)}; };
  const auto pass_on = [&](TileOrder order) {
    u64 expected = last.bits;
    return latest.compare_exchange_strong(expected, order.bits, cuda::memory_order_release);
  };
  if (watcher < Mailbox::kWatchers && threadIdx.x % kWarpSize == 0) {
    for (const i64 until = clock64() + (watcher * kWatchersApart); clock64() < until;) {
    }
#pragma unroll 1
    for (u32 polls = 0; seen().bits == last.bits; ++polls) {
      const TileOrder order{acquire_from_host(&mailbox.orders[watcher].bits)};
      if (order.follows(last)) {
        pass_on(order);
      } else if (polls == kResidentPatience && pass_on(last.leave_after())) {
        static_cast<volatile u32&>(mailbox.occupied) = 0;
      }
    }
  }
  __syncwarp();
  TileOrder order = seen();
  while (order.bits == last.bits) order = seen();
  return order;
}

__global__ __launch_bounds__(TileSearch::kMostThreads, 2) void tile_kernel(const __grid_constant__ Job job) {
  extern __shared__ uint4 staged[];
  __shared__ GridTally own_tally;  // a lone block need not go to device memory to count
  __shared__ Packed tile_best;
  __shared__ u64 latest_order;
  const TileSearch& search = job.search;
  const PieceWriter writer{job.page, gridDim.x == 1 ? own_tally : *job.tally};
  if (threadIdx.x == 0) {
    own_tally.pieces = 0;
    tile_best = 0;
    latest_order = job.last_order.bits;
  }
  __syncthreads();
  TileOrder order = job.last_order;

  do {
    const std::byte* frames = job.frames;
    u32 frame_count = job.frame_count;
    if (job.mailbox != nullptr) {
      order = await_order(*job.mailbox, order, SharedOrder(latest_order));
      frames = reinterpret_cast<const std::byte*>(order.address());  // NOLINT(performance-no-int-to-ptr)
      frame_count = order.frames();
      if (frame_count == 0) return;
    }
    if (threadIdx.x == job.shares.last_loader && blockIdx.x == 0) writer.start_clock();
    for (u32 number = blockIdx.x; number < frame_count * search.tiles_per_frame; number += gridDim.x) {
      u32 frame = number;
      Tile tile{search, job.shares, staged, 0, 0};
      if (search.tiles_per_frame > 1) {
        frame = number / search.tiles_per_frame;
        tile.first_row = number % search.tiles_per_frame / search.tiles_across * search.tile_rows;
        tile.first_column = number % search.tiles_across * search.tile_chunks * Tile::kChunk;
      }
      tile.stage(frames + (frame * search.window.frame_bytes()));
      __syncthreads();
      search_tile(tile, {job, writer}, frame, tile_best);
    }
    if (threadIdx.x == 0) writer.sign_if_last_block();
    __syncthreads();  // the next order restarts the clock that the receipt reads
  } while (job.mailbox != nullptr);
}

bool has_watchdog() {
  static const bool watched = [] {
    int timeout = 0;
    check_cuda(cudaDeviceGetAttribute(&timeout, cudaDevAttrKernelExecTimeout, 0), "describing itself");
    return timeout != 0;
  }();
  return watched;
}

// As many as run at once: each then works through its tiles, and pays for its set-up once.
u64 blocks_that_fit(const LaunchShape& shape) {
  int each = 0;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, tile_kernel, static_cast<int>(shape.threads),
                                                           shape.shared_bytes),
             "describing itself");
  return multiprocessors() * each;
}

// Fewer threads have longer strips, in which fewer rows are summed twice. One warp serves where enough tiles then share
// a multiprocessor, unless it would wait for one load after another.
u32 threads_in_batch(const TileSearch& search, u64 shared_bytes) {
  constexpr u64 kSmallTile = 11 << 10;
  return shared_bytes <= (search.has_whole_chunks() ? kSmallTile : kSmallTile / 2) ? kWarpSize : 2 * kWarpSize;
}

void launch_job(const Queue& queue, Job job, u64 tiles) {
  LaunchShape shape{tiles, TileSearch::kMostThreads,
                    job.search.staged_rows() * job.search.staged_chunks() * sizeof(uint4)};
  if (tiles >= kFewTiles) {
    shape.threads = threads_in_batch(job.search, shape.shared_bytes);
    shape.blocks = std::min(tiles, blocks_that_fit(shape));
  }
  const u32 watching = job.mailbox != nullptr ? Mailbox::kWatchers * kWarpSize : 0;
  job.shares = {job.search, shape.threads, shape.threads - watching};
  launch_shaped(queue, shape, tile_kernel, job);
}

}  // namespace

void search_tiles(const Queue& queue, const TileSearch& search, const std::byte* frames, u64 frame_count,
                  std::byte* scratch, const Page& page, Mailbox* mailbox) {
  const u64 tiles = frame_count * search.tiles_per_frame;
  if (tiles > INT32_MAX) throw std::runtime_error("a block is too large for one GPU launch; lower run.block");
  Job job{search, frames, static_cast<u32>(frame_count), reinterpret_cast<GridTally*>(scratch), page, nullptr, {}, {}};
  if (mailbox == nullptr || !suits_resident_kernel(tiles, reinterpret_cast<u64>(frames), has_watchdog())) {
    if (mailbox != nullptr) dismiss_resident(*mailbox);
    return launch_job(queue, job, tiles);
  }
  job.mailbox = mailbox;
  job.last_order = TileOrder::last_in(*mailbox);
  job.last_order.next(frames, frame_count).post(*mailbox);
  if (std::atomic_ref(mailbox->occupied).load(std::memory_order_acquire) != 0) return;
  std::atomic_ref(mailbox->occupied) = 1;
  launch_job(queue, job, 1);
}

}  // namespace sluice
