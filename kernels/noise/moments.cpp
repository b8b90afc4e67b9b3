#include "sluice/kernels/noise/moments.hpp"

#include <bit>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/noise/clipped_moments.hpp"

namespace sluice {
namespace {

void measure_plainly(const Queue* queue, const Tiling& tiling, const AnySamples& samples, const std::uint8_t* skipped,
                     const PlainResults& results, Carver& scratch) {
  const Pieces pieces = Pieces::cutting(tiling, tiling.length);
  const bool joins = pieces.per_tile() > 1;
  auto* parts = joins ? scratch.take<PlainSums>(pieces.count() * tiling.inner) : nullptr;
  if (queue == nullptr) return;
  visit_real_type(samples.type, [&]<class Real>(Real) {
    sum_pieces(*queue, {pieces, samples, skipped}, SumPlainly<Real>{results, parts});
  });
  if (joins) join_pieces(*queue, pieces, parts, results);
}

template <class Real>
void measure_clipped(const Queue* queue, const Tiling& tiling, const AnySamples& samples, const Clipping& clipping,
                     const std::uint8_t* skipped, const Moments& moments, Carver& scratch) {
  const bool is_short = tiling.tile <= Pieces::kLongest / 2;
  const Pieces pieces =
      is_short ? Pieces::cutting(tiling, Pieces::kLongest, tiling.length) : Pieces::cutting(tiling, tiling.length);
  const NoiseEstimates estimates{moments, scratch.take<std::uint8_t>(tiling.results())};
  auto* parts = scratch.take<ZoneSums<Real>>(is_short ? 0 : pieces.count() * tiling.inner);
  if (queue == nullptr) return;
  const u32 sampled =
      static_cast<u32>(std::clamp<u64>(std::bit_floor(tiling.tile / 8), Pieces::kLongest / 4, Pieces::kLongest));
  sum_pieces(*queue, {is_short ? pieces : Pieces::sampling(tiling, sampled), samples, skipped},
             EstimateNoise<Real>{{clipping, estimates}, !is_short});
  for (u32 round = 0; round < 2 && !is_short; ++round) {
    sum_pieces(*queue, {pieces, samples, skipped}, SumInZones<Real>{{clipping, estimates}, parts});
    join_pieces(*queue, pieces, parts, RefineEstimates<Real>{clipping, estimates});
  }
}

}  // namespace

Moments measure_moments(const Queue* queue, const Tiling& tiling, const AnySamples& samples, const LeftOut& left_out,
                        Carver& scratch) {
  const auto plane = [&] { return scratch.take<double>(tiling.results()); };
  const Moments moments{plane(), plane(), plane()};
  if (!left_out.outliers) {
    measure_plainly(queue, tiling, samples, left_out.positions, {moments}, scratch);
    return moments;
  }
  visit_real_type(samples.type, [&, clipping = *left_out.outliers]<class Real>(Real) {
    measure_clipped<Real>(queue, tiling, samples, clipping, left_out.positions, moments, scratch);
  });
  return moments;
}

const double* measure_means(const Queue* queue, const Tiling& tiling, const AnySamples& samples, Carver& scratch) {
  auto* means = scratch.take<double>(tiling.results());
  measure_plainly(queue, tiling, samples, nullptr, {{nullptr, means, nullptr}}, scratch);
  return means;
}

}  // namespace sluice
