#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/scan/cylinders.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const ClearCounts&);
template void run_grid_on_cpu(Crew&, const Grid&, const DropCases&);
template void run_grid_on_cpu(Crew&, const Grid&, const HalveCases&);
template void run_grid_on_cpu(Crew&, const Grid&, const SumLaterBins&);
template void run_grid_on_cpu(Crew&, const Grid&, const FindBestZones&);

void raise_maxima(const Queue& queue, u64 rows, u64 replicates, const RaiseMaxima& op) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return run_grid_on_gpu(queue, {rows, replicates / RaiseMaxima::kGpuWidth}, op);
  }
  // Neighbouring rows of one group read much the same counts.
  constexpr u64 kGroup = ReplicateCounts::kGroup;
  const u64 task_rows = std::min<u64>(ceil_div(rows, 4 * queue.crew().threads()), 256);
  const u64 tasks_of_group = ceil_div(rows, task_rows);
  queue.crew().share_out(tasks_of_group * (replicates / kGroup), [&](u64 task, u64 /*worker*/) {
    const u64 top = task % tasks_of_group * task_rows;
    with_widest_simd([=] {
      for (u64 row = top; row < std::min(top + task_rows, rows); ++row)
        op.raise<kGroup>(row, task / tasks_of_group * kGroup);
    });
  });
}

}  // namespace sluice
