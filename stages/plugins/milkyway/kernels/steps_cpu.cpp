#include <sluice/kernels/device/grid_cpu.hpp>

#include "kernels/step_runner.hpp"

namespace sluice::milkyway {

void run_step_on_cpu(const Queue& queue, const Step& step) {
  const auto launch = [&](const Grid& grid, const auto& op) { run_grid_on_cpu(queue.crew(), grid, op); };
  std::visit(StepRunner<decltype(launch)>{launch}, step);
}

}  // namespace sluice::milkyway
