// Runs an Op over a grid on the CPU, in vector lanes.
#pragma once

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/device/grid.hpp"

namespace sluice {

template <class Op>
void run_grid_on_cpu(Crew& crew, const Grid& grid, const Op& op) {
  constexpr u32 kLanes = 32;
  constexpr u32 kFewLanes = 8;  // for the end of a row, which single lanes would take longer over than all the rest
  constexpr u64 kTaskCost = u64{1} << 16U;
  const u64 task_elements = ceil_to(ceil_div(kTaskCost, grid.cost), kLanes);
  const u64 task_rows = std::max<u64>(task_elements / grid.columns, 1);
  const u64 tasks_across = ceil_div(grid.columns, task_elements);
  crew.share_out(ceil_div(grid.rows, task_rows) * tasks_across, [&](u64 task, u64 /*worker*/) {
    const u64 top = task / tasks_across * task_rows;
    const u64 bottom = std::min(top + task_rows, grid.rows);
    const u64 left = task % tasks_across * task_elements;
    const u64 right = std::min(left + task_elements, grid.columns);
    // By value, so that the compiler knows that no store changes the Op.
    with_widest_simd([=] {
      for (u64 row = top; row < bottom; ++row) {
        u64 column = left;
        for (; column + kLanes <= right; column += kLanes) op.template run<kLanes>(row, column);
        for (; column + kFewLanes <= right; column += kFewLanes) op.template run<kFewLanes>(row, column);
        for (; column < right; ++column) op.template run<1>(row, column);
      }
    });
  });
}

}  // namespace sluice
