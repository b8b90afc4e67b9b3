// A thread slides a window of samples through its registers, so each tap costs it one load for several products.
#include <algorithm>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/tile.cuh"
#include "sluice/kernels/fir/fir.hpp"
#include "sluice/kernels/fir/fir_tuning.hpp"

namespace sluice {
namespace {

constexpr u32 kFirLoadLanes = 8;

// A tile is [records][positions][width]. It holds either all the series of some records, or some series of one.
// Where it has several records, they are whole.
struct FirTiling {
  bool is_narrow;
  u32 records;
  u32 groups;  // of one thread's outputs, along a series
  u32 width;
  u32 taps_at_once;
  u32 record_pitch;  // in shared memory
  Divisor tiles_across;
  Divisor tiles_along;
};

template <class Value, class Held>
FirTiling tile_fir(const FirShape& shape) {
  using Tuning = FirTuning<Value>;
  constexpr u64 kOutputs = Tuning::kThreadOutputs;
  constexpr u64 kRoom = Tuning::kSharedBytes / sizeof(Held);
  // There must be room for two rounds of samples for each series, and so for a round of taps.
  constexpr u64 kThreads = std::min<u64>(Tuning::kThreads, kRoom / (2 * kOutputs) / kWarpSize * kWarpSize);
  const auto even_share = [](u64 whole, u64 most) { return ceil_div(whole, ceil_div(whole, most)); };
  const u64 all_groups = ceil_div(shape.outputs(), kOutputs);
  const u64 widest = std::max<u64>(kThreads / all_groups / kFirLoadLanes * kFirLoadLanes, Tuning::kLeastWidth);
  const bool is_narrow = shape.inner <= std::max<u64>(widest, Tuning::kNarrow);
  const u64 width = is_narrow ? shape.inner : ceil_to(even_share(shape.inner, widest), kFirLoadLanes);
  const u64 groups = even_share(all_groups, kThreads / width);
  const u64 least_room = ceil_to((groups + 1) * kOutputs * width, kFirLoadLanes);
  const u64 records = is_narrow ? std::min({kThreads / (groups * width), kRoom / least_room, shape.outer}) : 1;
  const u64 most_taps = (kRoom / records / kFirLoadLanes * kFirLoadLanes / width) - (groups * kOutputs) + 1;
  const u64 taps = shape.taps <= most_taps ? shape.taps : most_taps / kOutputs * kOutputs;
  return {is_narrow,
          static_cast<u32>(records),
          static_cast<u32>(groups),
          static_cast<u32>(width),
          static_cast<u32>(taps),
          static_cast<u32>(ceil_to(((groups * kOutputs) + taps - 1) * width, kFirLoadLanes)),
          Divisor(ceil_div(shape.inner, width)),
          Divisor(ceil_div(all_groups, groups))};
}

// `oldest` is the sample that the first output's last tap meets.
template <class Value, size_t Outputs, class Held>
__device__ void add_fir_taps(std::array<Value, Outputs>& sums, const Value* __restrict__ taps, u32 count,
                             const Held* oldest, u32 spacing) {
  // A ring, which turns back by one with each tap. A whole round brings it home, so its indices are constants.
  std::array<Value, Outputs> window;
  const Held* next = oldest + ((count - 1) * spacing);
#pragma unroll
  for (u32 output = 1; output < Outputs; ++output) window[output] = next[output * spacing];
  const auto take_round = [&](u32 turns) {
#pragma unroll
    for (u32 turn = 0; turn < Outputs; ++turn) {
      if (turn == turns) return;
      window[(Outputs - turn) % Outputs] = *next;
      next -= spacing;
      const Value tap = taps[turn];
#pragma unroll
      for (u32 output = 0; output < Outputs; ++output)
        sums[output] = add_product(sums[output], tap, window[(output + Outputs - turn) % Outputs]);
    }
  };
#pragma unroll 1
  for (; count >= Outputs; count -= Outputs, taps += Outputs) take_round(Outputs);
  take_round(count);
}

template <class Value, class Held>
__global__ void __launch_bounds__(FirTuning<Value>::kThreads, FirTuning<Value, Held>::kLeastBlocks)
    fir_kernel(FirPass pass, FirTiling tiling) {
  constexpr u32 kOutputs = FirTuning<Value>::kThreadOutputs;
  extern __shared__ uint4 fir_memory[];
  Held* tile = reinterpret_cast<Held*>(fir_memory);
  const FirShape& shape = pass.shape;
  const u32 width = tiling.width;

  const auto band = static_cast<u32>(tiling.tiles_across.quotient(blockIdx.x));
  const auto stack = static_cast<u32>(tiling.tiles_along.quotient(band));
  const u64 left = u64{blockIdx.x - (band * tiling.tiles_across.value())} * width;
  const u64 top = u64{band - (stack * tiling.tiles_along.value())} * (tiling.groups * kOutputs);
  const u64 outer = u64{stack} * tiling.records;
  const auto records = static_cast<u32>(min(shape.outer - outer, u64{tiling.records}));
  const auto positions = static_cast<u32>(min(shape.outputs() - top, u64{tiling.groups * kOutputs}));
  const auto columns = static_cast<u32>(min(shape.inner - left, u64{width}));

  const u32 run = small_quotient(threadIdx.x, width);
  const u32 record = small_quotient(run, tiling.groups);
  const u32 position = (run - (record * tiling.groups)) * kOutputs;
  const u32 column = threadIdx.x - (run * width);
  u32 count = record < records && position < positions && column < columns ? positions - position : 0;

  std::array<Value, kOutputs> sums{};
  const auto all_taps = static_cast<u32>(shape.taps);
  for (u32 done = 0; done < all_taps; done += tiling.taps_at_once) {
    const u32 taps = min(all_taps - done, tiling.taps_at_once);
    const u64 first = (((outer * shape.length) + top + (all_taps - done - taps)) * shape.inner) + left;
    const u32 rows = positions + taps - 1;
    const Patch inputs = tiling.is_narrow ? Patch{first, rows * width, records, shape.length * width}
                                          : Patch{first, columns, rows, shape.inner};
    prefetch_patch(pass.from, inputs);
    if (done != 0) __syncthreads();
    load_tile<Held, kFirLoadLanes>(pass.from, inputs, tile, tiling.is_narrow ? tiling.record_pitch : width);
    __syncthreads();
    const Held* oldest = tile + (record * tiling.record_pitch) + (position * width) + column;
    if (count != 0) add_fir_taps(sums, reinterpret_cast<const Value*>(pass.taps) + done, taps, oldest, width);
  }

  auto results = cast_lanes<Held>(sums);
  const u32 row = (record * positions) + position;
  u64 place = (row * shape.inner) + column;
  u64 spacing = shape.inner;
  if (width < FirTuning<Value>::kLeastStoredWidth) {
    __syncthreads();
#pragma unroll
    for (u32 output = 0; output < kOutputs; ++output) {
      if (output < count) tile[((row + output) * width) + column] = results[output];
    }
    __syncthreads();
    const u32 total = records * positions * width;
    count = small_quotient(total + blockDim.x - 1 - threadIdx.x, blockDim.x);
#pragma unroll
    for (u32 output = 0; output < kOutputs; ++output) {
      if (output < count) results[output] = tile[threadIdx.x + (output * blockDim.x)];
    }
    place = threadIdx.x;
    spacing = blockDim.x;
  }
  const u64 corner = (((outer * shape.outputs()) + top) * shape.inner) + left;
  tally_warp(pass.to.clamped, pass.to.store_spaced(results, corner + place, spacing, count));
}

template <class Value, class Held = Value>
void launch_fir(const Queue& queue, const FirPass& pass) {
  const FirTiling tiling = tile_fir<Value, Held>(pass.shape);
  const u64 blocks =
      ceil_div(pass.shape.outer, tiling.records) * tiling.tiles_along.value() * tiling.tiles_across.value();
  const auto threads = static_cast<u32>(ceil_to(tiling.records * tiling.groups * tiling.width, kWarpSize));
  launch_shaped(queue, {blocks, threads, tiling.records * tiling.record_pitch * sizeof(Held)}, fir_kernel<Value, Held>,
                pass, tiling);
}

}  // namespace

void run_fir_on_gpu(const Queue& queue, const FirPass& pass) {
  if (pass.to.holds<float>() && real_type_for(pass.from.type) == SampleType::float32)
    return launch_fir<double, float>(queue, pass);
  visit_value_type(pass.type, [&]<class Value>(Value) {
    if constexpr (!std::is_same_v<Value, float>) launch_fir<Value>(queue, pass);
  });
}

}  // namespace sluice
