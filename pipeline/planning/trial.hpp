#pragma once

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// What a short run of the real pipeline showed on one device.
struct Trial {
  Form form{};
  double frames_per_second = 0;
  Duration latency{};  // the median for a block that finds the pipeline idle; measured for live sources only
};

struct Demand {
  bool live = false;
  std::optional<double> frames_per_second;
  std::optional<Duration> budget;
};

struct Decision {
  Form form;
  std::string reason;
};

// Of trials that are as good as each other, the earlier wins.
Decision decide(const std::vector<Trial>& trials, const Demand& demand);

// Runs the spec's stages for a few milliseconds on copies of `sample`, which fill one block or `spread_bytes`.
// Nothing if they cannot run in that form.
std::optional<Trial> try_form(Form form, const PipelineSpec& spec, const SourceInfo& source,
                              std::span<const std::byte> sample, const PlanOptions& options, u64 spread_bytes = 0);

}  // namespace sluice
