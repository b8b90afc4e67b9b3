// `device: auto`: short runs of the real pipeline on each device, and the choice among them.
#pragma once

#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {

// What a short run of the real pipeline showed on one device.
struct Trial {
  Form form{};
  double frames_per_second = 0;
  Duration latency{};  // the median for a block that finds the pipeline idle; measured for live sources only
};

// What the source and the budget ask of a device.
struct Demand {
  bool live = false;
  std::optional<double> frames_per_second;
  std::optional<Duration> budget;
};

// Picks the form that meets the demand best. Of trials that are as good as each other, the earlier wins.
Decision decide(const std::vector<Trial>& trials, const Demand& demand);

}  // namespace sluice
