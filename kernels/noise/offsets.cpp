#include "sluice/kernels/noise/offsets.hpp"

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/noise/offset_steps.hpp"

namespace sluice {
namespace {

// A Value is over `level` just if it is over the result. Integers stop well beyond any sample, where the blanks are.
template <class Value>
Value round_down(long double level) {
  if constexpr (std::is_floating_point_v<Value>) {
    const auto nearest = static_cast<double>(level);
    return nearest > level ? std::nextafter(nearest, -std::numeric_limits<double>::infinity()) : nearest;
  } else {
    const auto lowest = static_cast<long double>(blank_sample<Value>());
    return static_cast<Value>(std::clamp(std::floor(level), lowest, -lowest));
  }
}

template <class Value>
void subtract_offsets_in(const Queue* queue, const OffsetJob& job, const AnySamples& from, const SampleWriter& to,
                         Carver& scratch) {
  const bool tracks = job.source == OffsetFrom::earlier_tiles;
  const u64 inner = job.tiling.inner;
  Tiling summed = job.tiling;
  Tiling subtracted = job.tiling;
  if (tracks) summed.length -= summed.length % summed.tile;
  if (job.source == OffsetFrom::first_tile) {
    summed.length = summed.tile;
    subtracted.tile = subtracted.length;
  }
  const Pieces pieces = Pieces::cutting(summed, job.tiling.length);
  const bool joins = pieces.per_tile() > 1;
  auto* parts = joins ? scratch.take<std::array<Value, 2>>(pieces.count() * inner) : nullptr;
  auto* means = scratch.take<Value>(summed.results());
  auto* offsets = tracks ? scratch.take<Value>(subtracted.results()) : means;
  if (queue == nullptr) return;

  const Value bias = from.type == SampleType::uint16 ? 1 << 15 : 0;
  const TileMeans<Value> results{job.if_empty, bias, means};
  sum_pieces(
      *queue, {pieces, from},
      SumBetweenCuts<Value>{{round_down<Value>(job.cuts.above), -round_down<Value>(-job.cuts.below)}, results, parts});
  if (joins) join_pieces(*queue, pieces, parts, results);
  if (tracks) {
    const u64 columns = subtracted.tiles() * inner;
    const u64 unwanted = job.begin / summed.tile * inner;
    run_grid(*queue, {summed.outer, columns - unwanted, u64{4} * kTrackedTiles},
             MedianOfEarlier<Value>{means, summed.tiles() * inner, columns, inner, unwanted, offsets});
  }
  run_stretches(*queue, {StretchLayout::of_tiles(subtracted, job.begin), from, to},
                SubtractOffsets<Value>{offsets, bias, job.rounding, static_cast<u32>(job.first_index)});
}

}  // namespace

void subtract_offsets(const Queue* queue, const OffsetJob& job, const AnySamples& from, const SampleWriter& to,
                      Carver& scratch) {
  visit_value_type(job.arithmetic, [&]<class Value>(Value) {
    subtract_offsets_in<std::conditional_t<std::is_floating_point_v<Value>, double, Value>>(queue, job, from, to,
                                                                                            scratch);
  });
}

}  // namespace sluice
