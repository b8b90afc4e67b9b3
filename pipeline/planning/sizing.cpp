#include <fmt/format.h>

#include <bit>

#include "sluice/kernels/device/frame_parts.hpp"
#include "sluice/pipeline/planning/steps.hpp"
#include "sluice/pipeline/system/machine.hpp"

namespace sluice {
namespace {

constexpr u64 kGpuBlockBytes = u64{32} << 20U;       // the pause between two copies then costs about 1%
constexpr u64 kCpuBlockBytes = u64{512} << 10U;      // for each thread: its share stays in its cache
constexpr u64 kLentGpuBlockBytes = u64{256} << 20U;  // with no copy to wait for, launches must be rarer
constexpr u64 kLargestMadeBlock = u64{160} << 20U;   // of a transform's output
constexpr u64 kLargestWindow = u64{1} << 48U;        // bytes; under it, no stage's arithmetic on sizes can overflow
constexpr u64 kPagePieces = 32768;
constexpr u64 kTableBlockRows = 8192;
constexpr u64 kMostTableBlockRows = u64{1} << 24U;

// Where no copy hides the pauses between launches, a GPU with memory to spare takes larger blocks.
u64 largest_made_block(const Plan& plan) {
  constexpr u64 kShareOfMemory = 128;
  const auto& gpu = plan.devices.on(Side::accelerator);
  if (!gpu || !plan.source_info.lends_on_device) return kLargestMadeBlock;
  return std::clamp(gpu->free_bytes() / kShareOfMemory, kLargestMadeBlock, 4 * kLargestMadeBlock);
}

u64 choose_block_frames(const RunSettings& run, const Plan& plan) {
  const StreamInfo& stream = plan.source_info.stream;
  // Frames of a source's table cost nothing, so its blocks are measured in rows.
  if (stream.table) return std::min(run.block.value_or(kTableBlockRows), kMostTableBlockRows);
  const u64 gpu_bytes = plan.source_info.lends_on_device ? kLentGpuBlockBytes : kGpuBlockBytes;
  u64 frames = plan.devices.on(Side::accelerator)
                   ? gpu_bytes / stream.frame_bytes()
                   : plan.threads() * std::max<u64>(kCpuBlockBytes / stream.frame_bytes(), 1);
  // Neither large frames nor stages that multiply the data should make the buffers huge.
  u64 modest = kLentGpuBlockBytes / stream.frame_bytes();
  for (const PlannedStage& stage : plan.stages) {
    for (const PlannedOutput& output : stage.outputs) {
      const PlannedEdge& edge = plan.edges[output.edge];
      modest = std::min(modest, saturating_mul(largest_made_block(plan) / edge.stream.frame_bytes(), edge.stride));
    }
  }
  frames = std::min(frames, modest);
  // Overlap is worked through again with every block, so it should not be most of one.
  for (const PlannedStage& stage : plan.stages) {
    if (stage.sifter != nullptr || stage.reach.accumulates) continue;
    const Reach& reach = stage.reach;
    const PlannedEdge& input = plan.edges[stage.input];
    const u64 least = std::max(reach.history + reach.lookahead, saturating_mul(reach.batch, reach.stride));
    u64 wanted = saturating_mul(least, input.stride);
    // A stage with batches spaces out its repeated work by itself.
    if (reach.batch > 1) wanted = std::min(wanted, saturating_mul(modest, 2));
    // A running sum exists so that no block need hold all its frames.
    if (std::ranges::any_of(input.reaches, &Reach::accumulates))
      wanted = least == 1 ? 1 : std::min(wanted, kLentGpuBlockBytes / stream.frame_bytes());
    frames = std::max(frames, wanted);
  }
  return std::max<u64>(std::min(run.block.value_or(frames), stream.frames()), 1);
}

u64 count_label_frames(const Plan& plan) {
  if (!plan.source_info.stream.has_labels) return 0;
  u64 longest = 0;
  for (const PlannedStage& stage : plan.stages) {
    if (stage.finder != nullptr && plan.edges[stage.input].stride == 1)
      longest = std::max(longest, stage.reach.history + Emitter::kLabelMemory + 1 + plan.lookahead_of(stage));
    if (const Schema& schema = plan.catalog[stage.number]; stage.combiner != nullptr && schema.stride == 1)
      longest = std::max(longest, saturating_add(stage.longest_wait + 1, schema.lookahead));
  }
  return std::bit_ceil(std::min(longest, kLargestWindow));
}

class Sizer {
 public:
  Sizer(const PipelineSpec& spec, Plan& plan) : plan_(plan) {
    const Value* block = spec.typed_run.map.find("block");
    blamed_ = block != nullptr ? block->origin : spec.source.typed.map.origin;
  }

  void run() {
    plan_.edges[0].block_frames = plan_.block_frames;
    add(plan_.source_memory, Side::host, saturating_mul(plan_.slot_bytes(), plan_.slots));
    add(plan_.source_memory, plan_.edges[0].origin, plan_.source_info.lent_bytes);
    if (plan_.run.on_gap == OnGap::cut) plan_.edges[0].longest_segment = plan_.edges[0].stream.frames();
    for (PlannedStage& stage : plan_.stages) {
      if (stage.sifter == nullptr) size_stage(stage);
      for (const PlannedSide& side : stage.sides) keep_behind(plan_.edges[side.edge], stage.side(), side.kept);
    }
    plan_.label_frames = count_label_frames(plan_);
    add(plan_.source_memory, Side::host, plan_.label_frames * sizeof(FrameLabel));
    plan_.edges[0].is_source = true;
    add_buffers(plan_.source_memory, plan_.edges[0]);
    for (PlannedStage& stage : plan_.stages) {
      for (const PlannedOutput& output : stage.outputs) add_buffers(stage.memory, plan_.edges[output.edge]);
    }
    refuse_over(plan_.memory.on(Side::host), available_host_bytes(), "host");
    if (const auto& gpu = plan_.devices.on(Side::accelerator))
      refuse_over(plan_.memory.on(Side::accelerator), gpu->free_bytes(), "GPU");
  }

 private:
  void add(u64& share, Side side, u64 bytes) {
    share = saturating_add(share, bytes);
    plan_.memory.on(side) = saturating_add(plan_.memory.on(side), bytes);
  }

  void add_buffers(u64& share, const PlannedEdge& edge) {
    for (const Side side : {Side::host, Side::accelerator}) {
      add(share, side, saturating_mul(edge.buffer_frames(side, plan_.lanes), edge.stream.frame_bytes()));
    }
  }

  [[nodiscard]] std::string advice_on_sweeps() const {
    for (const PlannedStage& stage : plan_.stages) {
      if (stage.transform == nullptr) continue;
      const Axis& trials = plan_.edges[stage.output].stream.axes.back();
      if (trials.sweep.empty()) continue;
      return fmt::format(
          ". Stage '{}' keeps {} frames for its last {} trial: search a shorter range, or put integrate before it",
          stage.name, stage.reach.lookahead, trials.name);
    }
    return "";
  }

  void refuse_over(u64 needed, u64 available, std::string_view place) const {
    if (needed <= available) return;
    throw InputError(
        blamed_,
        fmt::format("the ring and buffers need {} of {} memory, and {} is available ({} slots of {} frames of {}). "
                    "Lower run.block or run.slots, or shorten windows along time{}",
                    format_bytes(needed), place, format_bytes(available), plan_.slots, plan_.block_frames,
                    format_bytes(plan_.source_info.stream.frame_bytes()), advice_on_sweeps()));
  }

  // Returns the most input frames of one share, overlap apart.
  u64 cut_into_shares(PlannedStage& stage) const {
    const PlannedEdge& input = plan_.edges[stage.input];
    if (stage.side() != Side::host) return input.block_frames;
    if (stage.stage->uses_crew() || stage.reach.batch > 1 || stage.reach.accumulates || stage.span_search != nullptr ||
        stage.outputs.size() > 1) {
      stage.threads = plan_.threads();
      return input.block_frames;
    }
    const u64 frames = ceil_div(input.block_frames, stage.reach.stride);
    stage.least_share = ceil_div(
        std::max(ceil_div(kLeastShareBytes, input.stream.frame_bytes()), stage.reach.overlap()), stage.reach.stride);
    stage.shares = std::min(plan_.threads(), ceil_div(frames, stage.least_share));
    // A kernel may share out a large frame itself, when a block has no others.
    stage.threads = std::max(stage.shares, std::min(plan_.threads(), most_parts_of_frame(input.stream.cells())));
    return stage.shares == 1 ? input.block_frames
                             : std::max(ceil_div(frames, stage.shares), stage.least_share) * stage.reach.stride;
  }

  static void keep_behind(PlannedEdge& edge, Side side, u64 frames) {
    std::optional<u64>& overlap = edge.overlap.on(side);
    overlap = std::max(overlap.value_or(0), std::min(frames, std::max<u64>(edge.longest_segment, 1)));
  }

  void size_stage(PlannedStage& stage) {
    PlannedEdge& input = plan_.edges[stage.input];
    // A stage with side inputs lets what a break sets free pile up until all of them are complete.
    const u64 overlap = saturating_add(stage.reach.overlap(), stage.sides.empty() ? 0 : (input.lag / input.stride) + 2);
    if (stage.input != 0 || plan_.source_info.has_samples) keep_behind(input, stage.side(), overlap);
    if (stage.locator) keep_behind(plan_.edges[input.column->edge], stage.side(), overlap);
    const u64 longest = std::max<u64>(input.longest_segment, 1);
    const u64 most_frames = std::min(saturating_add(cut_into_shares(stage), overlap), longest);
    stage.most_frames = most_frames;
    const u64 window_bytes = saturating_mul(most_frames, input.stream.frame_bytes());
    if (window_bytes > kLargestWindow) refuse_over(window_bytes, available_host_bytes(), "host");

    stage.needs = stage.stage->prepare(plan_.kernel_form_of(stage), most_frames);
    add(stage.memory, stage.side(),
        saturating_add(saturating_mul(stage.scratch_bytes(), stage.shares), stage.needs.constants.size()));
    add(stage.memory, Side::host, stage.needs.state_bytes);
    for (PlannedStage& part : stage.absorbed) {
      part.needs = part.stage->prepare(plan_.kernel_form_of(stage), most_frames);
      add(stage.memory, stage.side(), part.needs.constants.size());
    }
    if (stage.transform != nullptr) {
      const Reach& reach = stage.reach;
      // A segment can begin and end inside a stride.
      const u64 longest_output =
          reach.stride == 1 ? longest : saturating_add(longest == kUnbounded ? longest : longest / reach.stride, 2);
      const u64 frames = ceil_div(input.block_frames, reach.stride) + (reach.accumulates ? 1 : 0);
      const u64 block_frames = std::min(saturating_mul(ceil_div(frames, reach.batch), reach.batch), longest_output);
      for (const PlannedOutput& output : stage.outputs) {
        PlannedEdge& edge = plan_.edges[output.edge];
        edge.longest_segment = longest_output;
        edge.block_frames = ceil_div(block_frames, output.decimation);
        edge.overlap.on(stage.side()) = 0;
      }
    } else {
      stage.page_pieces = stage.span_search != nullptr
                              ? stage.needs.least_pieces
                              : std::min(std::max(kPagePieces / stage.shares, stage.needs.least_pieces),
                                         input.stream.table ? kUnbounded : most_frames * input.stream.cells());
      add(stage.memory, Side::host, plan_.lanes * stage.shares * stage.page_pieces * stage.needs.piece_bytes);
    }
  }

  Plan& plan_;
  Origin blamed_;
};

}  // namespace

u64 PlannedEdge::buffer_frames(Side side, u64 lanes) const {
  const std::optional<u64>& kept = overlap.on(side);
  if (!kept) return 0;
  if (is_source && side == origin) {
    if (*kept == 0) return 0;  // its blocks are read where they lie
    if (lent) return saturating_mul(saturating_add(*kept, block_frames), lanes + 1);
  }
  return saturating_add(saturating_mul(*kept, 2),
                        saturating_mul(block_frames, *kept == 0 || lanes == 1 ? lanes : lanes + 1));
}

void size_buffers(const PipelineSpec& spec, Plan& plan) {
  plan.block_frames = choose_block_frames(spec.run, plan);
  // A short input needs no more slots than it has blocks.
  const StreamInfo& stream = plan.source_info.stream;
  plan.slots =
      std::clamp<u64>(stream.table ? kUnbounded : ceil_div(stream.frames(), plan.block_frames), 2, spec.run.slots);
  plan.lanes = plan.devices.on(Side::accelerator) && spec.run.wait != Wait::resident
                   ? std::min(spec.run.in_flight, plan.slots)
                   : 1;
  Sizer(spec, plan).run();
}

}  // namespace sluice
