#include "sluice/kernels/noise/moments.hpp"

#include <utility>

#include "sluice/kernels/noise/moment_passes.hpp"

namespace sluice {
namespace {

u64 count_moments(const Tiling& tiling) {
  return tiling.outer * tiling.tiles() * tiling.inner;
}

u64 count_partial_sums(const Tiling& tiling) {
  const Chunking chunking(tiling);
  return count_moments(tiling) * chunking.per_tile * chunking.ways;
}

}  // namespace

u64 moments_scratch_bytes(const Tiling& longest) {
  return padded((3 * count_moments(longest) * sizeof(double)) + (count_partial_sums(longest) * sizeof(ZoneSums))) +
         padded(count_moments(longest));
}

Moments measure_moments(const Queue& queue, const Tiling& tiling, AnySamples samples, const LeftOut& left_out,
                        std::byte* scratch) {
  auto* next = reinterpret_cast<double*>(scratch);
  const auto take = [&](u64 count) { return std::exchange(next, next + count); };
  const u64 results = count_moments(tiling);
  const u64 parts = count_partial_sums(tiling);
  const Moments moments{take(results), take(results), take(results)};
  auto* partial = reinterpret_cast<ZoneSums*>(take(parts * sizeof(ZoneSums) / sizeof(double)));
  auto* never_negative = reinterpret_cast<std::uint8_t*>(next);
  const std::optional<Clipping>& clipping = left_out.outliers;
  const Chunking chunking(tiling);
  const u64 rows = tiling.outer * tiling.tiles();

  const auto refine = [&](double reach) {
    run_grid(queue, {rows * chunking.per_tile, chunking.ways * tiling.inner, Chunking::kRows},
             SumChunks{tiling, chunking, samples, size_of(samples.type), left_out.positions, moments,
                       clipping.value_or(Clipping{}), reach, never_negative, partial});
    run_grid(queue, {rows, tiling.inner, 3 * parts / results},
             JoinChunks{tiling.inner, parts / results, partial, moments, clipping.has_value(),
                        clipping.value_or(Clipping{}), never_negative});
  };
  const u32 picks = clipping ? FewValues::kMost : 3;
  run_grid(queue, {rows, tiling.inner, u64{picks} * picks},
           GuessMoments{tiling, samples, left_out.positions, moments, picks, never_negative});
  if (!clipping) {
    refine(0);
    return moments;
  }
  // Later passes recover from a limit that was too tight, but not from one that let a cluster of outliers in.
  refine(0.75);
  refine(1);
  refine(1);
  return moments;
}

}  // namespace sluice
