#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/integrate/groups.hpp"

namespace sluice {
namespace {

// A thread's lanes lie far apart, so that neighbouring threads read neighbouring samples wherever a row begins.
template <u32 Lanes>
struct SpreadColumns {
  static constexpr u32 kLanes = Lanes;
  static constexpr bool kMayBePartials = Lanes == 1;  // more would take too many registers

  u64 columns[Lanes];
  u64 samples[Lanes];

  __device__ u64 operator[](u32 lane) const { return columns[lane]; }
  [[nodiscard]] __device__ u64 sample_of(u32 lane) const { return samples[lane]; }
};

struct GroupThreads {
  u64 rows;
  WideDivisor of_row;
  WideDivisor columns;
  // If the rows after the first are whole sums, all of one length, they count as a single row of this many columns.
  // A thread then has several, however few each row has.
  u64 joined_columns;
};

template <class Real, u32 Lanes, bool kHasSteps>
__global__ __launch_bounds__(kThreadsPerBlock, sizeof(Real) * Lanes > 16 ? 3 : 4) void add_groups_kernel(
    const __grid_constant__ AddGroups<Real> add, const __grid_constant__ GroupThreads threads) {
  SpreadColumns<Lanes> own;
  u64 row = 1;
  if (Lanes > 1 && threads.joined_columns != 0 && thread_number() >= threads.of_row.value()) {
    const u64 thread = thread_number() - threads.of_row.value();
    const u64 first = (thread / kWarpSize * kWarpSize * Lanes) + (thread % kWarpSize);
    if (first >= threads.joined_columns) return;
    const u64 skipped = add.skipped_before(add.first_group + 1);
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const u64 column = first + (lane * kWarpSize) < threads.joined_columns ? first + (lane * kWarpSize) : first;
      const u64 sum = add.columns == 1 ? column : threads.columns.quotient(column);
      const u64 passed = (sum * (add.level.items - 1)) + add.skipped_before(add.first_group + 1 + sum) - skipped;
      own.columns[lane] = column;
      own.samples[lane] = column + (passed * add.columns);
    }
  } else {
    row = threads.of_row.quotient(thread_number());
    if (row >= threads.rows) return;
    const u64 first = thread_number() - (row * threads.of_row.value());
    for (u32 lane = 0; lane < Lanes; ++lane) {  // one that would pass the row's end repeats the first
      const u64 column = first + (lane * threads.of_row.value());
      own.samples[lane] = own.columns[lane] = lane == 0 || column < add.columns ? column : first;
    }
  }
  add.template add_row<kHasSteps>(row, own);
}

}  // namespace

template <class Real>
void add_groups_on_gpu(const Queue& queue, const AddGroups<Real>& add) {
  constexpr u32 kLanes = 4;
  constexpr u64 kLeastColumns = 64;
  constexpr u64 kLeastSums = u64{1} << 19U;  // fewer would leave too few threads
  constexpr u64 kShortSumBytes = 32;         // a longer sum of one series is read in vectors
  const u64 rows = add.rows();
  const u64 sample_bytes = size_of(add.samples.stored());
  const bool is_large = add.partials == nullptr && rows * add.columns >= kLeastSums;
  const bool joins =
      is_large && add.gives_totals && rows > 1 && add.level.items <= add.end / add.end_group &&
      (add.columns > 1 ? add.columns < 2 * kLeastColumns : add.level.items * sample_bytes <= kShortSumBytes);
  const bool spreads = joins || (is_large && add.columns >= kLeastColumns);
  const GroupThreads threads{rows, WideDivisor(ceil_div(add.columns, spreads ? kLanes : 1)), WideDivisor(add.columns),
                             joins ? (rows - 1) * add.columns : 0};
  const u64 count = joins ? threads.of_row.value() + (ceil_to(threads.joined_columns, kLanes * kWarpSize) / kLanes)
                          : rows * threads.of_row.value();
  const auto plain = spreads ? add_groups_kernel<Real, kLanes, false> : add_groups_kernel<Real, 1, false>;
  const auto stepped = spreads ? add_groups_kernel<Real, kLanes, true> : add_groups_kernel<Real, 1, true>;
  launch(queue, count, add.has_steps() ? stepped : plain, add, threads);
}

template void add_groups_on_gpu(const Queue&, const AddGroups<float>&);
template void add_groups_on_gpu(const Queue&, const AddGroups<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ClearSums<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ClearSums<double>&);

}  // namespace sluice
