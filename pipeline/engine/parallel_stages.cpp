#include "sluice/pipeline/engine/parallel_stages.hpp"

#include <utility>

#include "sluice/kernels/nan_count/nan_count.hpp"
#include "sluice/pipeline/spans/span_node.hpp"

namespace sluice {
namespace {

const PlannedStage* find_nan_counter(const Plan& plan) {
  const auto found = std::ranges::find_if(
      plan.stages, [](const PlannedStage& stage) { return stage.input == 0 && stage.needs.counts_nans; });
  return found == plan.stages.end() ? nullptr : &*found;
}

Side find_nan_side(const Plan& plan, const PlannedStage* counter) {
  if (counter != nullptr) return counter->side();
  return plan.edges[0].overlap.on(Side::accelerator) ? Side::accelerator : plan.edges[0].origin;
}

}  // namespace

ParallelStages::ParallelStages(const Plan& plan, SpanNotes& notes, Control& control)
    : plan_(plan),
      queues_(plan),
      pool_(plan.kernel_threads(), plan.run.wait, plan.run.helper_cores()),
      streams_(plan, queues_),
      nan_counter_(find_nan_counter(plan)),
      nan_side_(find_nan_side(plan, nan_counter_)),
      nan_count_(plan.devices.on(nan_side_)->allocate(sizeof(u64))),
      earlier_ends_(plan.edges.size()) {
  queues_.kernels.on(Side::host)->use(pool_);
  for (const PlannedStage& planned : plan.stages) add_stage(planned, notes, control);
  if (nan_side_ == Side::accelerator) count_nans_in(plan.devices.on(nan_side_)->allocate(sizeof(double)).get(), 1);

  const bool needs_events = std::ranges::any_of(plan.stages, [](const PlannedStage& stage) {
    return stage.side() == Side::accelerator && !stage.needs.signs_receipt;
  });
  for (u64 lane = 0; lane < plan.lanes; ++lane) {
    lanes_.emplace_back().resumes_at.resize(plan.edges.size());
    for (const PlannedStage& stage : plan.stages) lanes_.back().stages.emplace_back().windows.reserve(stage.shares);
    if (needs_events) lanes_.back().done = plan.consumer().make_event();
  }
}

// A queue's destructor waits for its work, which must end before the memory it uses is freed.
ParallelStages::~ParallelStages() {
  dismiss_kernels();
  queues_.uploads.reset();
  queues_.kernels.on(Side::accelerator).reset();
}

void ParallelStages::add_stage(const PlannedStage& planned, SpanNotes& notes, Control& control) {
  Running& stage = stages_.emplace_back(
      planned, planned.transform != nullptr ? plan_.edges[planned.output].block_frames : kUnbounded);
  if (planned.sifter != nullptr) return;
  stage.parallel.emplace(plan_, planned, *queues_.kernels.on(planned.side()), pool_,
                         &planned == nan_counter_ ? nan_count() : nullptr);
  if (planned.span_search != nullptr) {
    stage.stepper = std::make_unique<Stepper>(plan_, planned, *stage.parallel, notes, control);
  } else if (planned.side() == Side::accelerator) {
    warm_up(stage);
  }
}

void ParallelStages::warm_up(Running& stage) {
  const PlannedStage& planned = stage.planned;
  FrameCursor cursor = stage.cursor;
  const u64 frames =
      planned.reach.to_edges ? 1 : (cursor.start(0) * planned.reach.stride) + planned.reach.lookahead + 1;
  Window window = cursor.advance(frames, /*segment_ends=*/true);
  if (!planned.sides.empty()) return;               // zeros would not do for its other inputs
  if (window.frames > planned.most_frames) return;  // the input is too short for it ever to run
  const Memory zeros = plan_.consumer().allocate(window.frames * plan_.edges[planned.input].stream.frame_bytes());
  window.samples = zeros.get();
  KernelLauncher::Ports& ports = stage.parallel->ports(0);
  for (size_t port = 0; port < ports.outputs.size(); ++port)
    ports.outputs[port] = streams_.buffer(planned.outputs[port].edge, Side::accelerator).place_of(0);
  if (planned.locator) ports.column = zeros.get();
  stage.parallel->warm_up(window);
}

void ParallelStages::adopt(size_t index, const PlannedStage& replacement) {
  Running& stage = stages_[index];
  in_stage(stage.planned, [&] {
    if (stage.parallel) stage.parallel->replace_constants(replacement);
    stage.planned.part(replacement.number).stage->adopt(*replacement.stage);
    if (stage.parallel) stage.parallel->gather_steps();
  });
}

void ParallelStages::dismiss_kernels() const {
  for (const Running& stage : stages_) {
    if (stage.parallel) stage.parallel->dismiss();
  }
}

void ParallelStages::keep(Archive& state, OrderedStages& ordered) {
  dismiss_kernels();
  std::vector<u64> firsts = streams_.firsts();  // the format has them twice
  state(restarts_, in_segment_, firsts, blind_frames_, streams_);
  ordered.keep_history(state);
  state.keep_memory(nan_count_.get(), sizeof(u64), *queues_.kernels.on(nan_side_));
  for (size_t index = 0; index < stages_.size(); ++index) {
    if (Running& stage = stages_[index]; stage.parallel) state(stage.cursor, *stage.parallel);
    ordered.keep_stage(index, state);
  }
  ordered.set_restarts(restarts_);
  earlier_ends_ = streams_.ends();
}

void ParallelStages::start_segment(u64 first) {
  streams_.start_segment(0, first);
  for (Running& stage : stages_) {
    if (!stage.parallel) continue;
    const u64 next = stage.cursor.start(streams_.ends()[stage.planned.input]);
    for (const PlannedOutput& output : stage.planned.outputs)
      streams_.start_segment(output.edge, output.frames_of(next, next).first);
  }
  earlier_ends_ = streams_.firsts();
}

bool ParallelStages::has_nans() const {
  const StreamInfo& source = plan_.edges[0].stream;
  return is_float(source.type) && !source.packing && !source.table && plan_.source_info.has_samples;
}

void ParallelStages::count_nans_in(const std::byte* samples, u64 count) {
  if (!has_nans() || nan_counter_ != nullptr) return;
  const SampleType type = plan_.edges[0].stream.type;
  const u64 share = nan_side_ == Side::host ? std::max(ceil_div(count, pool_.threads()), kLeastShareBytes) : count;
  pool_.for_each(ceil_div(count, share), [&](u64 part) {
    count_nans(*queues_.kernels.on(nan_side_), type, samples + (part * share * size_of(type)),
               std::min(share, count - (part * share)), nan_count());
  });
}

Lane& ParallelStages::next_lane(Lane::Kind kind, Block* block, u64 masked_frames) {
  Lane& lane = lanes_[launched_ % lanes_.size()];
  lane.kind = kind;
  lane.block = block;
  lane.masked_frames = masked_frames;
  return lane;
}

void ParallelStages::launch_stage(Running& stage, Window window, u64 lane_number) {
  const PlannedStage& planned = stage.planned;
  if (window.empty()) return stage.parallel->start(lane_number, window);
  const Lane& lane = lanes_[lane_number];
  const PlannedEdge& input = plan_.edges[planned.input];
  window.samples = streams_.buffer(planned.input, planned.side()).at(window.first);
  window.lost = lane.masked_frames != 0 && planned.input == 0;
  if (lane.block != nullptr && planned.input == 0) {
    window.scales = lane.block->scales;
    window.holes = lane.block->holes;
    window.rows = lane.block->rows;
  }

  KernelLauncher::Ports& ports = stage.parallel->ports(lane_number);
  for (size_t port = 0; port < planned.sides.size(); ++port) {
    const PlannedSide& side = planned.sides[port];
    const u64 stride = plan_.edges[side.edge].stride;
    const auto [first, end] = FrameRange{window.begin, window.end}.times(input.stride * planned.reach.stride);
    ports.sides[port] = streams_.window_on(side.edge, planned.side(), saturating_sub(first / stride, side.history),
                                           ceil_div(end, stride) + side.lookahead);
  }
  if (planned.locator) ports.column = streams_.buffer(input.column->edge, planned.side()).at(window.first);
  for (size_t port = 0; const PlannedOutput& output : planned.outputs)
    ports.outputs[port++] = streams_.room_for(output.edge, output.frames_of(window.begin, window.end), lane_number);
  stage.parallel->start(lane_number, window);
  for (const PlannedOutput& output : planned.outputs)
    streams_.produced(output.edge, output.frames_of(window.begin, window.end), lane_number);
}

void ParallelStages::show_sides_to_sifter(const PlannedStage& sifter, std::vector<Window>& windows) const {
  windows.clear();
  for (const PlannedSide& side : sifter.sides) {
    windows.push_back(
        streams_.window_on(side.edge, Side::host, saturating_sub(earlier_ends_[side.edge], side.kept), kUnbounded));
  }
}

bool ParallelStages::launch_stages(bool segment_ends) {
  const u64 lane_number = launched_ % lanes_.size();
  OwnLane& lane = lanes_[lane_number];
  const bool is_break = segment_ends;
  for (size_t index = 0; index < stages_.size(); ++index) {
    Running& stage = stages_[index];
    const PlannedStage& planned = stage.planned;
    if (!stage.parallel) {
      show_sides_to_sifter(planned, lane.stages[index].sides);
      continue;
    }
    // At a break its inputs no longer keep step, so a stage with several waits until all are complete.
    const bool waits = is_break && !segment_ends && !planned.sides.empty();
    const Window window = waits ? Window{} : stage.cursor.advance(streams_.ends()[planned.input], segment_ends);
    segment_ends = segment_ends && stage.cursor.drained();  // later stages may have more input to come
    in_stage(planned, [&] { launch_stage(stage, window, lane_number); });
  }
  earlier_ends_ = streams_.ends();
  lane.source_end = streams_.ends()[0];
  if (lane.done) {
    queues_.kernels.on(Side::accelerator)->record(*lane.done);
    queues_.kernels.on(Side::accelerator)->start_gathered();
  }
  ++launched_;
  return segment_ends;
}

void ParallelStages::launch(Block& block) {
  if (!std::exchange(in_segment_, true)) start_segment(block.first);
  restarts_ = block.restarts;
  next_lane(Lane::Kind::frames, &block);
  const u64 lane_number = launched_ % lanes_.size();
  streams_.receive(block, lane_number);
  // Launching a small block's kernels one by one would take longer than running them.
  const bool is_small = block.frames * plan_.edges[0].stream.frame_bytes() <= 4 * kSmallBlockBytes;
  if (plan_.run.graphs && is_small && lanes_[lane_number].done)
    queues_.kernels.on(Side::accelerator)->gather(lane_number);
  count_nans_in(streams_.buffer(0, nan_side_).at(block.first), block.frames * plan_.edges[0].stream.values());
  launch_stages(/*segment_ends=*/false);
}

u64 ParallelStages::launch_masked(u64 frames) {
  frames = std::min(frames, plan_.block_frames);
  next_lane(Lane::Kind::frames, nullptr, frames);
  streams_.pass_over(frames);
  launch_stages(/*segment_ends=*/false);
  return frames;
}

u64 count_blind_frames(const Plan& plan, std::span<const u64> firsts, std::span<const u64> ends) {
  const auto frames_of = [&](size_t edge) { return ends[edge] - firsts[edge]; };
  u64 covered = frames_of(0);
  for (const PlannedStage& stage : plan.stages) {
    if (stage.finder == nullptr) continue;
    const PlannedEdge& input = plan.edges[stage.input];
    u64 whole = frames_of(stage.input);
    if (stage.span_search != nullptr && stage.reach.history != 0 && whole < stage.reach.batch) whole = 0;
    if (stage.span_search != nullptr && stage.span_search->slides()) whole = saturating_sub(whole, stage.reach.history);
    for (const Axis& axis : input.stream.axes) whole = saturating_sub(whole, axis.longest_sweep());
    covered = std::min(covered, saturating_mul(whole, input.stride));
  }
  return frames_of(0) - covered;
}

bool ParallelStages::launch(const Break& cause) {
  if (!std::exchange(in_segment_, true)) start_segment(0);
  Lane& lane = next_lane(Lane::Kind::draining, nullptr);
  if (!launch_stages(/*segment_ends=*/true)) return false;
  in_segment_ = false;
  lane.kind = Lane::Kind::last_of_break;
  lane.break_kind = cause.kind;
  blind_frames_ += count_blind_frames(plan_, streams_.firsts(), streams_.ends());
  start_segment(cause.resumes_at);
  lane.resumes_at = streams_.firsts();
  return true;
}

bool ParallelStages::oldest_is_done() {
  if (idle()) return false;
  const u64 lane_number = retired_ % lanes_.size();
  if (const auto& done = lanes_[lane_number].done) return done->reached();
  return std::ranges::all_of(
      stages_, [&](const Running& stage) { return !stage.parallel || stage.parallel->has_signed(lane_number); });
}

void ParallelStages::look_for_trouble() {
  if (const auto& queue = queues_.kernels.on(Side::accelerator)) std::ignore = queue->idle();  // throws if work failed
  for (Running& stage : stages_) {
    if (stage.parallel) in_stage(stage.planned, [&] { stage.parallel->restart_if_lost(retired_ % lanes_.size()); });
  }
}

const Lane& ParallelStages::open_oldest() {
  const u64 lane_number = retired_ % lanes_.size();
  for (size_t index = 0; index < stages_.size(); ++index) {
    if (Running& stage = stages_[index]; stage.parallel)
      in_stage(stage.planned, [&] { stage.parallel->collect(lane_number, lanes_[lane_number].stages[index]); });
  }
  return lanes_[lane_number];
}

void ParallelStages::close_oldest() {
  const Lane& lane = lanes_[retired_++ % lanes_.size()];
  if (lane.kind == Lane::Kind::last_of_break && lane.break_kind == Break::Kind::end) dismiss_kernels();
}

StageBackend::Retired ParallelStages::retire(OrderedStages& ordered) {
  const Lane& lane = open_oldest();
  ordered.retire(lane);
  close_oldest();
  return {lane.block};
}

std::unique_ptr<CandidateNode> ParallelStages::make_node(const NodeContext& context, size_t index) {
  const Running& stage = stages_[index];
  return stage.stepper ? std::make_unique<SpanNode>(context, stage.planned, *stage.stepper) : nullptr;
}

// The span searches take turns, so their mean never stands still.
std::optional<double> ParallelStages::frames_searched() const {
  double sum = 0;
  double steppers = 0;
  for (const Running& stage : stages_) {
    sum += stage.stepper ? stage.stepper->frames_searched() : 0;
    steppers += stage.stepper ? 1 : 0;
  }
  return steppers == 0 ? std::nullopt : std::optional(sum / steppers);
}

std::vector<u64> ParallelStages::read_tallies(size_t index) {
  const Running& stage = stages_[index];
  if (stage.planned.needs.tallies == 0) return {};
  dismiss_kernels();
  return stage.parallel->read_tallies();
}

u64 ParallelStages::read_nan_count() {
  if (!has_nans() && nan_counter_ == nullptr) return 0;
  dismiss_kernels();
  u64 count = 0;
  Queue& queue = *queues_.kernels.on(nan_side_);
  queue.copy(reinterpret_cast<std::byte*>(&count), nan_count_.get(), sizeof count);
  queue.finish();
  return count;
}

RunTotals ParallelStages::totals() {
  RunTotals totals{.nans = read_nan_count(), .partly_searched = blind_frames_};
  for (const PlannedStage& planned : plan_.stages)
    totals.stages.push_back({planned.stage->figures(read_tallies(totals.stages.size())), planned.stage->flags()});
  return totals;
}

}  // namespace sluice
