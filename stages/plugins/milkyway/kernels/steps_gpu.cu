#include <sluice/kernels/device/grid_gpu.cuh>

#include "kernels/step_runner.hpp"

namespace sluice::milkyway {

void run_step_on_gpu(const Queue& queue, const Step& step) {
  const auto launch = [&](const Grid& grid, const auto& op) { run_grid_on_gpu(queue, grid, op); };
  std::visit(StepRunner<decltype(launch)>{launch}, step);
}

}  // namespace sluice::milkyway
