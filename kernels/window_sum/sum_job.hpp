// One pass of window sums through memory, and what it does to each tile on either device.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/device/sample_reader.hpp"
#include "sluice/kernels/window_sum/sum_order.hpp"
#include "sluice/kernels/window_sum/tiled_array.hpp"
#include "sluice/kernels/window_sum/trapezoid_height.hpp"

namespace sluice {

// Sums along one axis of a tile, which it takes as one flat array: to[i] = from[i] + from[i + step] + ...
struct SumSweep {
  u32 window = 1;
  SmallDivisor step;
  u32 halo = 0;  // by which `to` is shorter. For a long window both are whole chunks.
};

struct TileSource {
  SampleReader reader;
  TiledArray array;
};

struct SumJob {
  enum class Kind : std::uint8_t {
    windows,    // both sweeps, one after the other
    trapezoid,  // the same, and then its heights
    // A window too long for a tile takes these two jobs, with a window sum of the totals between them.
    totals,
    from_cores,  // its sources are the samples, those after the cores, and the cores
  };
  // Values after each buffer, so that the last vector of a sweep may be whole.
  static constexpr u32 kSlack = 32;

  Kind kind = Kind::windows;
  SampleType sum_type{};  // int32, int64, float32 or float64
  // A tile has two buffers of this many values, and a small one for what belongs to whole chunks.
  u32 buffer_size = 0;
  u64 tiles = 0;
  WideDivisor tiles_across{1};
  std::array<TileSource, 3> sources;
  std::array<SumSweep, 2> sweeps;
  TrapezoidHeight height;
  TiledArray target;
  std::byte* output = nullptr;
  bool has_wide_output = false;  // 8 bytes for each, or else 4

  [[nodiscard]] SLUICE_HOST_DEVICE TileNumber number_of(u64 tile) const {
    const u64 down = tiles_across.quotient(tile);
    return {down, tile - (down * tiles_across.value())};
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 source_count() const { return kind == Kind::from_cores ? 3 : 1; }
  // In all its buffers, as whole vectors.
  [[nodiscard]] SLUICE_HOST_DEVICE static constexpr u32 values_for(u32 size) {
    return (2 * size) + (((size / kSumChunk) + 3) & ~3U);
  }
};

// Calls `visitor` with a zero of a type that sums are formed in.
template <class Visitor>
void visit_sum_type(SampleType type, const Visitor& visitor) {
  switch (type) {
    case SampleType::int32: return visitor(std::int32_t{});
    case SampleType::int64: return visitor(i64{});
    case SampleType::float32: return visitor(float{});
    default: return visitor(double{});
  }
}

// `from` is what the last sweep gave, and `before` what it read.
template <class Sum, class Team>
SLUICE_HOST_DEVICE void store_results(const SumJob& job, const Team& team, u64 tile, const Sum* from,
                                      const Sum* before) {
  if constexpr (!std::is_same_v<Sum, float>) {
    if (job.kind == SumJob::Kind::trapezoid) {
      const Sum* sums = job.sweeps[1].window > 1 ? before : from;
      const TrapezoidHeight height = job.height;
      if (job.has_wide_output)
        return team.store(tile, [=](auto at) { return height.of<double>(sums + at, from + at); });
      return team.store(tile, [=](auto at) { return height.of<float>(sums + at, from + at); });
    }
  }
  if constexpr (std::is_integral_v<Sum>) {
    using Other = std::conditional_t<sizeof(Sum) == sizeof(u64), u32, u64>;
    if (job.has_wide_output != (sizeof(Sum) == sizeof(u64)))
      return team.store(tile, [=](auto at) { return static_cast<Other>(from[at]); });
  }
  team.store(tile, [=](auto at) { return from[at]; });
}

// A Team is a thread of the CPU or a block of the GPU. What one of its steps writes may be read after sync().
template <class Team, class Sum>
SLUICE_HOST_DEVICE void sum_tile(const SumJob& job, const Team& team, u64 tile, Sum* buffers) {
  for (u32 source = 0; source < job.source_count(); ++source)
    team.stage(source, tile, buffers + (source * job.buffer_size));
  u32 count = team.staged_rows(tile) * job.sources[0].array.pitch();
  team.finish_staging(tile);

  Sum* from = buffers;
  Sum* to = from + job.buffer_size;
  Sum* of_chunks = to + job.buffer_size;
  if (job.kind == SumJob::Kind::totals) {
    Team::add_up_chunks(from, count, job.sweeps[0].step, of_chunks);
    from = of_chunks;
  } else if (job.kind == SumJob::Kind::from_cores) {
    Team::sum_from_cores(from, to, of_chunks, 1, count - job.sweeps[0].halo, job.sweeps[0], from);
  } else {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (const SumSweep& sweep : job.sweeps) {
      count -= sweep.halo;
      if (sweep.window == 1) continue;
      if (from != buffers) Team::sync();
      Team::sweep(from, count, sweep, to, of_chunks);
      Sum* const read = from;
      from = to;
      to = read;
    }
  }
  Team::sync();
  store_results<Sum>(job, team, tile, from, to);
  Team::sync();
}

void run_sum_job_on_cpu(Crew& crew, const SumJob& job);
void run_sum_job_on_gpu(const Queue& queue, const SumJob& job);

inline void run_sum_job(const Queue& queue, const SumJob& job) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return run_sum_job_on_gpu(queue, job);
  }
  run_sum_job_on_cpu(queue.crew(), job);
}

}  // namespace sluice
