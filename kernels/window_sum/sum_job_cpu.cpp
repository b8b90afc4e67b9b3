// The steps of a tile on the CPU, as plain loops that the compiler makes vector code of.
#include <cstring>

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/device/tile_tuning.hpp"
#include "sluice/kernels/window_sum/sum_job.hpp"
#include "sluice/kernels/window_sum/sum_tuning.hpp"

namespace sluice {
namespace {

constexpr u64 kLeastVectorStep = 8;
constexpr u64 kRowsPrefetched = 2;

template <class Sum>
constexpr u32 kCpuBufferSize = (kCpuSums.most_bytes / sizeof(Sum)) + SumJob::kSlack;

template <class Sum>
void add_terms(const Sum* from, u64 count, u64 window, u64 step, Sum* to) {
  constexpr u64 kLanes = 256 / sizeof(Sum);
  if (count < kLanes) {
    for (u64 at = 0; at < count; ++at) {
      to[at] = from[at];
      for (u64 term = 1; term < window; ++term) to[at] += from[at + (term * step)];
    }
    return;
  }
  with_widest_simd([=] {
    for (u64 next = 0; next < count; next += kLanes) {
      const u64 at = std::min(next, count - kLanes);
      const Sum* terms = from + at;
      std::array<Sum, kLanes> sums;
      for (u64 lane = 0; lane < kLanes; ++lane) sums[lane] = terms[lane];
      for (u64 term = 1; term < window; ++term) {
        terms += step;
        for (u64 lane = 0; lane < kLanes; ++lane) sums[lane] += terms[lane];
      }
      for (u64 lane = 0; lane < kLanes; ++lane) to[at + lane] = sums[lane];
    }
  });
}

// Integers are exact in any order, so each sum can be had from the one before.
template <class Sum>
void run_sums(const Sum* from, u64 count, u64 window, u64 step, Sum* to) {
  add_terms(from, std::min(count, step), window, step, to);
  const Sum* entering = from + (window * step);
  if (step < kLeastVectorStep) {
    // The changes come first, so that each sum waits for one addition and not for two.
    with_widest_simd([=] {
      SLUICE_INDEPENDENT_LANES
      for (u64 at = step; at < count; ++at) to[at] = entering[at - step] - from[at - step];
    });
    for (u64 lane = 0; lane < std::min(count, step); ++lane) {
      Sum sum = 0;
#pragma GCC unroll 8
      for (u64 at = lane; at < count; at += step) to[at] = sum += to[at];
    }
    return;
  }
  with_widest_simd([=] {
    for (u64 row = 0; row + step < count; row += step) {
      const u64 end = std::min(row + step, count - step);
      SLUICE_INDEPENDENT_LANES
      for (u64 at = row; at < end; ++at) to[at + step] = to[at] + (entering[at] - from[at]);
    }
  });
}

// Calls `visit(number, first)` for each chunk of each series.
template <class Visit>
void for_each_chunk(u64 count, u64 step, Visit visit) {
  if (step < kLeastVectorStep) {
    for (u64 lane = 0; lane < step; ++lane) {
      for (u64 row = 0; row * kSumChunk < count; row += step) visit(row + lane, (row * kSumChunk) + lane);
    }
    return;
  }
  with_widest_simd([=] {
    for (u64 row = 0; row * kSumChunk < count; row += step) {
      SLUICE_INDEPENDENT_LANES
      for (u64 lane = 0; lane < step; ++lane) visit(row + lane, (row * kSumChunk) + lane);
    }
  });
}

// Fills a row of a tile from `read(index, count, to)`.
template <class Sum, class Read>
void unroll_row(const UnrolledAxis<u64>& across, u64 left, Sum* row, const Read& read) {
  const u64 wanted = std::min<u64>(saturating_sub(across.end, left), across.extent);
  for (u64 done = 0, index = across.index_of(left); done < wanted; index = 0) {
    const u64 count = std::min(wanted - done, across.length - index);
    read(index, count, row + done);
    done += count;
  }
  std::fill(row + wanted, row + across.extent, Sum{});
}

struct CpuTeam {
  const SumJob& job;

  static void sync() {}
  static void finish_staging(u64 /*tile*/) {}
  [[nodiscard]] u32 staged_rows(u64 tile) const { return job.sources[0].array.region_of(job.number_of(tile)).rows; }

  // Rows that the tile holds whole are read together, which spares short ones a call each.
  template <class Sum>
  void stage(u32 which, u64 tile, Sum* to) const {
    const TileSource& source = job.sources[which];
    const TiledArray& array = source.array;
    const TileRegion region = array.region_of(job.number_of(tile));
    const u64 length = array.across.length;
    alignas(64) std::array<Sum, kStripSamples> spare;
    const u64 all = array.outers * array.down.length * length;
    const bool has_whole_rows = length <= std::min<u64>(array.pitch(), spare.size());
    const u64 bytes = size_of(source.reader.stored());
    const Sum* strip = nullptr;
    u64 strip_begin = 0;
    u64 strip_end = 0;
    for (u32 number = 0; number < region.rows; ++number, to += array.pitch()) {
      const TileRow row = array.row_of(region, number);
      if (!array.down.has(row.position)) {
        std::fill_n(to, array.pitch(), Sum{});
        continue;
      }
      const u64 start = array.start_of(row);
      if (has_whole_rows && (start < strip_begin || start + length > strip_end)) {
        strip_begin = start;
        strip_end = std::min({start + spare.size(), start + ((region.rows - number) * length), all});
        strip = source.reader.view(start, strip_end - start, spare.data());
      }
      if (!has_whole_rows && region.rows > 1)
        prefetch(source.reader.data, (start + (kRowsPrefetched * length) + region.left) * bytes, array.pitch() * bytes);
      unroll_row(array.across, region.left, to, [&](u64 index, u64 count, Sum* part) {
        if (!has_whole_rows) return source.reader.read(start + index, count, part);
        std::memcpy(part, strip + (start - strip_begin) + index, count * sizeof(Sum));
      });
    }
  }

  template <class Sum>
  static void add_up_chunks(const Sum* from, u64 count, const SmallDivisor& steps, Sum* totals) {
    for_each_chunk(count, steps.value(), [=, step = u64{steps.value()}](u64 number, u64 first) {
      totals[number] = total_of_chunk(from + first, step);
    });
  }

  // Each core is the sum of `terms` of `totals`.
  template <class Sum>
  static void sum_from_cores(const Sum* from, const Sum* after_cores, const Sum* totals, u64 terms, u64 count,
                             const SumSweep& sweep, Sum* to) {
    const u64 step = sweep.step.value();
    alignas(64) std::array<Sum, kCpuBufferSize<Sum> / kSumChunk> spare;
    Sum* shared = spare.data();
    add_terms(totals, count / kSumChunk, terms, step, shared);
    const Sum* later = after_cores;
    for (u32 term = 0; term < rest_of(sweep.window); ++term, later += step)
      for_each_chunk(count, step, [=](u64 number, u64 first) { shared[number] += later[first]; });
    for_each_chunk(count, step, [=](u64 number, u64 first) {
      sum_from_chunk(from + first, shared[number], later + first, step, to + first);
    });
  }

  template <class Sum>
  static void sweep(const Sum* from, u64 count, const SumSweep& sweep, Sum* to, Sum* totals) {
    const u64 step = sweep.step.value();
    if constexpr (std::is_integral_v<Sum>) {
      const u64 most_added = step < 4 * kLeastVectorStep ? 64 / sizeof(Sum) : 3;
      return (sweep.window > most_added ? run_sums<Sum> : add_terms<Sum>)(from, count, sweep.window, step, to);
    }
    if (sweep.window <= kShortWindow) return add_terms(from, count, sweep.window, step, to);
    const u64 chunks = core_chunks_of(sweep.window);
    add_up_chunks(from + (kSumChunk * step), count + ((chunks - 1) * kSumChunk * step), sweep.step, totals);
    sum_from_cores(from, from + ((chunks + 1) * kSumChunk * step), totals, chunks, count, sweep, to);
  }

  template <class ValueAt>
  void store(u64 tile, const ValueAt& value_at) const {
    using Value = decltype(value_at(0));
    const TiledArray& array = job.target;
    const TileRegion region = array.region_of(job.number_of(tile));
    TileColumns columns = array.columns_of(region, array.across.stride);
    columns.seam = std::min(columns.seam, columns.end);
    with_widest_simd([&, region, columns, value_at] {
      const auto write = [&](Value* to, u64 first, u64 count) {
        SLUICE_INDEPENDENT_LANES
        for (u64 index = 0; index < count; ++index) to[index] = value_at(first + index);
      };
      for (u32 number = 0; number < region.rows; ++number) {
        const TileRow row = array.row_of(region, number);
        if (!array.down.has(row.position)) continue;
        Value* to = reinterpret_cast<Value*>(job.output) + array.start_of(row);
        const u64 first = u64{number} * array.pitch();
        write(to + columns.first_index, first + columns.begin, columns.seam - columns.begin);
        write(to, first + columns.seam, columns.end - columns.seam);
      }
    });
  }
};

}  // namespace

void run_sum_job_on_cpu(Crew& crew, const SumJob& job) {
  const u64 task_tiles = ceil_div(kTaskSamples, job.buffer_size);
  visit_sum_type(job.sum_type, [&]<class Sum>(Sum) {
    crew.share_out(ceil_div(job.tiles, task_tiles), [&](u64 task, u64 /*worker*/) {
      alignas(64) std::array<Sum, SumJob::values_for(kCpuBufferSize<Sum>)> buffers;
      for (u64 tile = task * task_tiles; tile < std::min((task + 1) * task_tiles, job.tiles); ++tile)
        sum_tile(job, CpuTeam{job}, tile, buffers.data());
    });
  });
}

}  // namespace sluice
