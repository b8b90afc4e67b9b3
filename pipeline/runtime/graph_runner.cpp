#include "sluice/pipeline/runtime/graph_runner.hpp"

#include <set>

#include "sluice/kernels/device/trace.hpp"
#include "sluice/kernels/nan_count/nan_count.hpp"

namespace sluice {
namespace {

const PlannedStage* find_nan_counter(const Plan& plan) {
  const auto found = std::ranges::find_if(
      plan.stages, [](const PlannedStage& stage) { return stage.input == 0 && stage.needs.counts_nans; });
  return found == plan.stages.end() ? nullptr : &*found;
}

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

}  // namespace

GraphRunner::GraphRunner(const Plan& plan, Outbox& outbox)
    : plan_(plan),
      outbox_(outbox),
      queues_(plan),
      pool_(plan.kernel_threads(), plan.run.wait, plan.run.helper_cores()),
      streams_(plan, queues_),
      labels_(plan.label_frames),
      nan_counter_(find_nan_counter(plan)),
      nan_side_(plan.edges[0].overlap.on(Side::accelerator) ? Side::accelerator : plan.edges[0].origin),
      nan_count_(no_memory()) {
  if (nan_counter_ != nullptr) nan_side_ = nan_counter_->side();
  nan_count_ = plan.devices.on(nan_side_)->allocate(sizeof(u64));
  for (const PlannedStage& planned : plan.stages) {
    Running& stage = stages_.emplace_back(plan, planned, *queues_.kernels.on(planned.side()), pool_,
                                          &planned == nan_counter_ ? nan_count() : nullptr);
    if (planned.detector != nullptr) stage.ordered.emplace(plan, planned, labels_, outbox);
    if (planned.side() == Side::accelerator) warm_up(stage);
  }
  if (nan_side_ == Side::accelerator) count_nans_in(plan.devices.on(nan_side_)->allocate(sizeof(double)).get(), 1);

  const bool needs_events = std::ranges::any_of(plan.stages, [](const PlannedStage& stage) {
    return stage.side() == Side::accelerator && !stage.needs.signs_receipt;
  });
  for (u64 lane = 0; lane < plan.lanes; ++lane) {
    lanes_.push_back({.resumes_at = std::vector<u64>(plan.edges.size()),
                      .done = needs_events ? plan.consumer().make_event() : nullptr});
  }
}

// A queue's destructor waits for its work, which must end before the memory it uses is freed.
GraphRunner::~GraphRunner() {
  for (const Running& stage : stages_) stage.parallel.dismiss();
  queues_.uploads.reset();
  queues_.kernels.on(Side::accelerator).reset();
}

void GraphRunner::warm_up(Running& stage) {
  const PlannedStage& planned = stage.planned;
  FrameCursor cursor = stage.cursor;
  Window window =
      cursor.advance((cursor.start(0) * planned.reach.stride) + planned.reach.lookahead + 1, /*segment_ends=*/false);
  const Memory zeros = plan_.consumer().allocate(window.frames * plan_.edges[planned.input].stream.frame_bytes());
  window.samples = zeros.get();
  stage.parallel.warm_up(
      window, planned.transform != nullptr ? streams_.buffer(planned.output, Side::accelerator).place_of(0) : nullptr);
  if (plan_.run.graphs && !planned.needs.signs_receipt) record_graphs(stage);
}

// Launching a small block's several kernels takes longer than running them. Recording a graph takes longer still,
// so it is done beforehand, for the two windows that keep coming back: one frame, and a full block.
void GraphRunner::record_graphs(Running& stage) {
  const PlannedStage& planned = stage.planned;
  const PlannedEdge& input = plan_.edges[planned.input];
  StreamBuffer& from = streams_.buffer(planned.input, Side::accelerator);
  const bool output_moves =
      planned.transform != nullptr && plan_.edges[planned.output].overlap.on(Side::accelerator) != 0;
  if (!from.has_memory() || input.overlap.on(Side::accelerator) != 0 || output_moves || planned.reach.stride != 1)
    return;
  for (const u64 frames : std::set<u64>{1, input.block_frames}) {
    if (frames * input.stream.frame_bytes() > 4 * kSmallBlockBytes) continue;
    for (u64 lane = 0; lane < plan_.lanes; ++lane) {
      stage.parallel.record(
          lane, {from.place_of(lane), 0, frames, 0, frames},
          planned.transform != nullptr ? streams_.buffer(planned.output, Side::accelerator).place_of(lane) : nullptr);
    }
  }
}

void GraphRunner::start_segment(u64 first) {
  streams_.start_segment(0, first);
  for (Running& stage : stages_) {
    const u64 next = stage.cursor.start(streams_.end_of(stage.planned.input));
    if (stage.planned.transform != nullptr) streams_.start_segment(stage.planned.output, next);
  }
}

void GraphRunner::count_nans_in(const std::byte* samples, u64 count) {
  const SampleType type = plan_.edges[0].stream.type;
  if (!is_float(type) || nan_counter_ != nullptr) return;
  const u64 share = nan_side_ == Side::host ? std::max(ceil_div(count, pool_.threads()), kLeastShareBytes) : count;
  pool_.for_each(ceil_div(count, share), [&](u64 part) {
    count_nans(*queues_.kernels.on(nan_side_), type, samples + (part * share * size_of(type)),
               std::min(share, count - (part * share)), nan_count());
  });
}

void GraphRunner::launch_stages(u64 lane_number, bool segment_ends) {
  for (Running& stage : stages_) {
    const PlannedStage& planned = stage.planned;
    in_stage(planned, [&] {
      Window window = stage.cursor.advance(streams_.end_of(planned.input), segment_ends);
      if (!window.empty()) window.samples = streams_.buffer(planned.input, planned.side()).at(window.first);
      if (window.empty() || planned.transform == nullptr) return stage.parallel.start(lane_number, window, nullptr);
      StreamBuffer& output = streams_.buffer(planned.output, planned.side());
      stage.parallel.start(
          lane_number, window,
          output.append(window.begin, window.end - window.begin, lane_number, *queues_.kernels.on(planned.side())));
      streams_.produced(planned.output, window, lane_number);
    });
  }
  Lane& lane = lanes_[lane_number];
  lane.source_end = streams_.end_of(0);
  if (lane.done) queues_.kernels.on(Side::accelerator)->record(*lane.done);
  ++launched_;
}

void GraphRunner::launch(Block& block) {
  const u64 lane_number = launched_ % lanes_.size();
  if (!std::exchange(in_segment_, true)) start_segment(block.first);
  lanes_[lane_number].block = &block;
  streams_.receive(block, lane_number);
  count_nans_in(streams_.buffer(0, nan_side_).at(block.first), block.frames * plan_.edges[0].stream.cells());
  launch_stages(lane_number, /*segment_ends=*/false);
}

void GraphRunner::launch(const Break& cause) {
  const u64 lane_number = launched_ % lanes_.size();
  if (!std::exchange(in_segment_, false)) start_segment(0);
  Lane& lane = lanes_[lane_number];
  lane.block = nullptr;
  lane.break_kind = cause.kind;
  launch_stages(lane_number, /*segment_ends=*/true);
  start_segment(cause.resumes_at);
  for (size_t edge = 0; edge < lane.resumes_at.size(); ++edge) lane.resumes_at[edge] = streams_.end_of(edge);
}

bool GraphRunner::oldest_is_done() const {
  if (idle()) return false;
  const u64 lane_number = retired_ % lanes_.size();
  if (const auto& done = lanes_[lane_number].done) return done->reached();
  return std::ranges::all_of(stages_, [&](const Running& stage) { return stage.parallel.has_signed(lane_number); });
}

void GraphRunner::look_for_trouble() {
  for (Running& stage : stages_)
    in_stage(stage.planned, [&] { stage.parallel.restart_if_lost(retired_ % lanes_.size()); });
}

Block* GraphRunner::retire() {
  const u64 lane_number = retired_ % lanes_.size();
  const Lane& lane = lanes_[lane_number];
  const bool is_break = lane.block == nullptr;
  if (!is_break) labels_.enter(*lane.block);
  for (Running& stage : stages_) {
    in_stage(stage.planned, [&] {
      if (!stage.ordered) {
        const auto faulted = [](const ParallelPart::Share& share) { return share.status().fault != 0; };
        if (std::ranges::any_of(stage.parallel.shares(lane_number), faulted))
          throw std::runtime_error(stage.planned.transform->fault_message());
        return;
      }
      // Waiting for a slow sink counts end to end, but is not this stage's doing.
      const Clock::time_point start = plan_.run.timing ? Clock::now() - outbox_.time_stalled() : Clock::time_point{};
      // What a break settles is decided by the first frame that did not come.
      stage.ordered->join(stage.parallel, lane_number, is_break ? std::optional(lane.source_end) : std::nullopt);
      if (is_break) stage.ordered->interrupt({lane.break_kind, lane.resumes_at[stage.planned.input]});
      if (plan_.run.timing) stage.ordered_time = Clock::now() - outbox_.time_stalled() - start;
    });
    if (is_break && lane.break_kind == Break::Kind::end) stage.parallel.dismiss();
  }
  outbox_.decide_before(lane.source_end);
  if (!is_break) labels_.leave();
  ++retired_;
  return lane.block;
}

std::optional<Duration> GraphRunner::time_of(size_t stage) const {
  const u64 lane_number = (retired_ - 1) % lanes_.size();
  if (stages_[stage].parallel.shares(lane_number).empty()) return std::nullopt;
  return stages_[stage].parallel.time_taken(lane_number) + stages_[stage].ordered_time;
}

u64 GraphRunner::read_nan_count() {
  u64 count = 0;
  Queue& queue = *queues_.kernels.on(nan_side_);
  queue.copy(reinterpret_cast<std::byte*>(&count), nan_count_.get(), sizeof count);
  queue.finish();
  return count;
}

}  // namespace sluice
