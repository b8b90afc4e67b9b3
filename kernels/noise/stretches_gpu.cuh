// Stretches on the GPU. A stretch is read as rows of `ways` positions. A thread goes down one column of a band of
// rows, so it keeps its series, and its terms stay in registers.
#pragma once

#include "sluice/kernels/noise/columns.cuh"
#include "sluice/kernels/noise/stretches.hpp"

namespace sluice {

struct GpuStretchPlan {
  u64 threads;
  u64 first_stretch;
  u32 band_positions;
  Divisor inner;
  Divisor ways;
  Divisor bands;
  Divisor stretches;
};

template <class Op>
__global__ void __launch_bounds__(kThreadsPerBlock)
    stretch_kernel(const __grid_constant__ StretchPass pass, const __grid_constant__ GpuStretchPlan plan,
                   const __grid_constant__ Op op) {
  using Value = typename Op::Value;
  const StretchLayout& stretches = pass.stretches;
  const Tiling& tiling = stretches.tiling;
  const auto [line, series] = divide(static_cast<u32>(thread_number()), plan.inner);
  const auto [all_bands, way] = divide(line, plan.ways);
  const auto [all_stretches, band] = divide(all_bands, plan.bands);
  const auto [outer, number] = divide(all_stretches, plan.stretches);

  const u64 stretch = plan.first_stretch + number;
  const u64 start = (stretch * tiling.tile) - tiling.lead;  // it may lie before position 0
  const u64 top = (number == 0 ? stretches.begin : start) + (u64{band} * plan.band_positions) + way;
  const u64 bottom = min(start + tiling.tile, stretches.end);
  u32 counted = 0;
  u32 clamped = 0;
  if (thread_number() < plan.threads && top < bottom) {
    const u32 inner = plan.inner.value();
    const u32 ways = plan.ways.value();
    const u64 pitch = u64{ways} * inner;
    const auto terms = op.terms((((outer * stretches.per_row) + stretch) * inner) + series);
    u64 from = (((outer * tiling.length) + top) * inner) + series;
    u64 to = (((outer * stretches.written()) + top - stretches.begin) * inner) + series;
    StretchPlace place{static_cast<u32>(top - start), static_cast<u32>(top)};
    const auto positions = static_cast<u32>(min(bottom - top, u64{plan.band_positions}));
#pragma unroll 1
    for (u32 rows = divide(positions + ways - 1, plan.ways).quotient; rows != 0; rows -= min(rows, kBatchRows)) {
      Batch<Value> values = load_column<Value>(pass.from, from, pitch, rows);
      const auto change = [&](u32 row) {
        values[row] =
            op(values[row], terms, {place.in_stretch + (row * ways), place.in_series + (row * ways)}, counted);
      };
      if (rows >= kBatchRows) {
        unrolled<kBatchRows>(change);
        clamped += store_column<true>(pass.to, to, pitch, values, kBatchRows);
      } else {
        unrolled<kBatchRows - 1>([&](u32 row) {
          if (row < rows) change(row);
        });
        clamped += store_column<false>(pass.to, to, pitch, values, rows);
      }
      from += kBatchRows * pitch;
      to += kBatchRows * pitch;
      place = {place.in_stretch + (kBatchRows * ways), place.in_series + (kBatchRows * ways)};
    }
  }
  tally_warp(op.counts, counted);
  tally_warp(pass.to.clamped, clamped);
}

// For the short stretches of a lone series, where finding a stretch would cost more than its samples do. A thread takes
// samples from many stretches, and loads small terms for each.
template <class Op>
__global__ void __launch_bounds__(kThreadsPerBlock)
    short_stretch_kernel(const __grid_constant__ StretchPass pass, Divisor written, Divisor size,
                         const __grid_constant__ Op op) {
  const StretchLayout& stretches = pass.stretches;
  const u32 samples = static_cast<u32>(stretches.tiling.outer) * written.value();
  const u32 first = (blockIdx.x * kBatchRows * kThreadsPerBlock) + threadIdx.x;
  u32 counted = 0;
  u32 clamped = 0;
  if (first < samples) {
    const u32 rows = (samples - first + kThreadsPerBlock - 1) / kThreadsPerBlock;
    auto values = load_column<typename Op::Value>(pass.from, stretches.begin + first, kThreadsPerBlock, rows);
    unrolled<kBatchRows>([&](u32 row) {
      const auto [outer, index] = divide(min(first + (row * kThreadsPerBlock), samples - 1), written);
      const u32 position = static_cast<u32>(stretches.begin) + index;
      const auto [stretch, place] = divide(position + static_cast<u32>(stretches.tiling.lead), size);
      u32 counts = 0;
      values[row] = op(values[row], op.terms((u64{outer} * static_cast<u32>(stretches.per_row)) + stretch),
                       {place, position}, counts);
      counted += row < rows ? counts : 0;
    });
    clamped = rows >= kBatchRows ? store_column<true>(pass.to, first, kThreadsPerBlock, values, kBatchRows)
                                 : store_column<false>(pass.to, first, kThreadsPerBlock, values, rows);
  }
  tally_warp(op.counts, counted);
  tally_warp(pass.to.clamped, clamped);
}

// Returns false if the pass does not suit that kernel.
template <class Op>
bool try_short_stretches(const Queue& queue, const StretchPass& pass, const Op& op) {
  constexpr u64 kLongestShort = 256;
  if constexpr (sizeof(op.terms(0)) <= 16) {
    const Tiling& tiling = pass.stretches.tiling;
    const u64 written = pass.stretches.written();
    const bool is_one_run = tiling.outer == 1 || written == tiling.length;
    if (tiling.inner == 1 && tiling.tile <= kLongestShort && is_one_run && tiling.outer * tiling.length <= INT32_MAX) {
      launch(queue, ceil_to(tiling.outer * written, kBatchRows * kThreadsPerBlock) / kBatchRows,
             short_stretch_kernel<Op>, pass, Divisor(written), Divisor(tiling.tile), op);
      return true;
    }
  }
  return false;
}

template <class Op>
void run_stretches_on_gpu(const Queue& queue, const StretchPass& pass, const Op& op) {
  constexpr u64 kMostRows = 32;
  constexpr u64 kEnoughThreads = u64{1} << 18U;  // a small pass gives each fewer rows
  constexpr u64 kWidestRow = 1024;
  if (try_short_stretches(queue, pass, op)) return;
  const StretchLayout& stretches = pass.stretches;
  const Tiling& tiling = stretches.tiling;
  const u64 inner = tiling.inner;
  const u64 longest = std::min(tiling.tile, stretches.written());
  const u64 rows =
      ceil_to(std::clamp<u64>(tiling.outer * stretches.written() * inner / kEnoughThreads, 1, kMostRows), kBatchRows);
  // A row fills a warp if it can, and whole sectors of memory.
  const u64 fewest = std::min(ceil_div(kWarpSize, inner), ceil_div(longest, kBatchRows));
  const u64 wanted = std::clamp(ceil_div(longest, rows), fewest, ceil_div(kWidestRow, inner));
  const u64 ways = inner == 1 && wanted > 4 ? ceil_to(wanted, 8) : wanted;
  const u64 bands = ceil_div(longest, ways * rows);
  const u64 first = (stretches.begin + tiling.lead) / tiling.tile;
  const u64 count = ceil_div(stretches.end + tiling.lead, tiling.tile) - first;
  const u64 threads = tiling.outer * count * bands * ways * inner;
  if (threads > INT32_MAX) throw std::runtime_error("a block is too large for one GPU launch; lower run.block");
  launch(queue, threads, stretch_kernel<Op>, pass,
         {threads, first, static_cast<u32>(ways * rows), Divisor(inner), Divisor(ways), Divisor(bands), Divisor(count)},
         op);
}

}  // namespace sluice
