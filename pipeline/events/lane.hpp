#pragma once

#include "sluice/kernels/device/trace.hpp"
#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// What was launched together: a block, masked frames, or work that a break set free.
struct Lane {
  enum class Kind : std::uint8_t { frames, draining, last_of_break };

  Kind kind = Kind::frames;
  Block* block = nullptr;
  Break::Kind break_kind{};
  std::vector<u64> resumes_at;  // for each edge, after a break
  u64 source_end = 0;
  u64 masked_frames = 0;  // the last before `source_end`
};

// Names the stage in a profiler's timeline, and in any failure.
template <class Step>
void in_stage(const PlannedStage& stage, const Step& step) {
  const TraceRange range(stage.label.c_str());
  try {
    step();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("stage '" + stage.label + "': " + error.what());
  }
}

}  // namespace sluice
