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

// Runs the spec's stages for a few milliseconds on copies of `sample`, which fill one block or `spread_bytes`.
// Nothing if they cannot run in that form.
std::optional<Trial> try_form(Form form, const PipelineSpec& spec, const SourceInfo& source,
                              std::span<const std::byte> sample, const PlanOptions& options, u64 spread_bytes = 0);

// The ChooseDevice that measures, where a measurement could change the choice.
Decision choose_by_trial(const PipelineSpec& spec, Plan& plan, LazyGpu& gpu);

}  // namespace sluice
