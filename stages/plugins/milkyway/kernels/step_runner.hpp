// Launches the steps of an evaluation on either device.
#pragma once

#include "kernels/sums.hpp"

namespace sluice::milkyway {

// Turns a step into grid kernels, which `launch(grid, op)` runs on its device.
template <class Launch>
struct StepRunner {
  Launch launch;

  void operator()(const TrialStep& step) const { launch({1, step.count}, CopyAsDoubles{step.frame, step.values}); }

  void operator()(const AreaStep& step) const {
    const u64 bundles = ceil_div(step.directions, kBundle);
    const u64 runs = step.area.runs();
    double* sums = step.sums;
    for (const Density& density : step.densities) {
      std::visit([&](const auto& shape) { sum_runs(shape, step); }, density);
      launch({1, bundles, runs * kBundle}, BundleSums{step.scratch, runs, step.directions, sums});
      sums += bundles;
    }
  }

  void operator()(const StarStep& step) const {
    double* row = step.scratch;
    for (const Density& density : step.densities) {
      std::visit([&](const auto& shape) { convolve(shape, step, row); }, density);
      row += step.count;
    }
    const u64 scores = score_count(step.mixture.streams);
    launch({1, step.count, scores * kBundle}, StarScores{step.mixture, step.stars, step.count, step.scratch, row});
    launch({scores, ceil_div(step.count, kBundle), kBundle}, BundleSums{row, 1, step.count, step.sums});
  }

 private:
  template <class Shape>
  void sum_runs(const Shape& shape, const AreaStep& step) const {
    switch (step.precision) {
      case Precision::single: return sum_runs_in<Precision::single>(shape, step);
      case Precision::compensated: return sum_runs_in<Precision::compensated>(shape, step);
      case Precision::full: return sum_runs_in<Precision::full>(shape, step);
    }
  }

  template <Precision kPrecision, class Shape>
  void sum_runs_in(const Shape& shape, const AreaStep& step) const {
    launch({step.area.runs(), step.directions, kRadiiInRun * step.area.nodes},
           RunSums<Shape, kPrecision>{shape, step.area, step.first, step.directions, step.scratch});
  }

  template <class Shape>
  void convolve(const Shape& shape, const StarStep& step, double* densities) const {
    launch({1, step.count, step.node_count},
           StarDensities<Shape>{shape, step.stars, step.nodes, step.node_count, densities});
  }
};

}  // namespace sluice::milkyway
