// What the half of the engine that runs kernels hands to the ordered half, for each block.
#pragma once

#include <functional>

#include "sluice/kernels/device/trace.hpp"
#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/combiner.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// The pieces that a detector's kernel wrote in one run.
struct PiecePage {
  std::span<std::byte> pieces;
  std::span<const ColumnEntry> column{};  // see Window::column
  // Set if the page overflowed. It runs the kernel again for the rest, into the same memory.
  std::function<PiecePage()> next{};
};

struct WindowResults {
  Window window;
  PiecePage page{};
};

// What one stage's kernels did in a lane. The memory that it points to stays in place until the lane is closed.
struct KernelResults {
  std::vector<WindowResults> windows;  // that were searched, in order
  std::vector<FrameRange> nan_frames;  // of those, the frames with a NaN where a veto looks
  std::vector<Window> sides;           // a sifter's side inputs, on the host
  std::optional<Duration> time;        // nothing, if the kernels had no work
};

// What was launched together: a block, masked frames, or work that a break set free.
struct Lane {
  enum class Kind : std::uint8_t { frames, draining, last_of_break };
  Kind kind = Kind::frames;
  Block* block = nullptr;
  Break::Kind break_kind{};
  std::vector<u64> resumes_at;  // for each edge, after a break
  u64 source_end = 0;
  u64 masked_frames = 0;              // the last before `source_end`
  std::vector<KernelResults> stages;  // in the plan's order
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
