#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/integrate/groups.hpp"

namespace sluice {
namespace {

// Columns a row's threads apart, so that neighbouring threads read neighbouring samples wherever a row begins.
// A lane that would pass the row's end repeats the first.
template <u32 Lanes>
struct SpreadColumns {
  static constexpr u32 kLanes = Lanes;

  u64 places[Lanes];

  __device__ SpreadColumns(u64 first, u64 threads, u64 columns) {
    for (u32 lane = 0; lane < Lanes; ++lane)
      places[lane] = first + (lane * threads) < columns ? first + (lane * threads) : first;
  }
  __device__ u64 operator[](u32 lane) const { return places[lane]; }
};

template <class Real, u32 Lanes>
__global__ __launch_bounds__(kThreadsPerBlock) void add_groups_kernel(const __grid_constant__ AddGroups<Real> add,
                                                                      u64 rows, WideDivisor row_threads) {
  const u64 row = row_threads.quotient(thread_number());
  if (row >= rows) return;
  add.add_row(row,
              SpreadColumns<Lanes>(thread_number() - (row * row_threads.value()), row_threads.value(), add.columns));
}

}  // namespace

template <class Real>
void add_groups_on_gpu(const Queue& queue, const AddGroups<Real>& add) {
  constexpr u32 kLanes = 4;
  constexpr u64 kLeastColumns = 64;
  constexpr u64 kLeastThreads = u64{1} << 17U;
  const bool spreads = add.columns >= kLeastColumns && add.rows() * add.columns >= kLanes * kLeastThreads;
  const u64 row_threads = ceil_div(add.columns, spreads ? kLanes : 1);
  launch(queue, add.rows() * row_threads, spreads ? add_groups_kernel<Real, kLanes> : add_groups_kernel<Real, 1>, add,
         add.rows(), WideDivisor(row_threads));
}

template void add_groups_on_gpu(const Queue&, const AddGroups<float>&);
template void add_groups_on_gpu(const Queue&, const AddGroups<double>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ClearSums<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const ClearSums<double>&);

}  // namespace sluice
