#include "sluice/pipeline/runtime/graph_runner.hpp"

#include <set>

#include <utility>
#include "sluice/kernels/device/trace.hpp"
#include "sluice/kernels/nan_count/nan_count.hpp"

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

GraphRunner::GraphRunner(const Plan& plan, Outbox& outbox, SpanNotes& notes, Control& control)
    : plan_(plan),
      outbox_(outbox),
      queues_(plan),
      pool_(plan.kernel_threads(), plan.run.wait, plan.run.helper_cores()),
      streams_(plan, queues_),
      labels_(plan.label_frames),
      masked_gaps_(plan.run.on_gap == OnGap::mask),
      nan_counter_(find_nan_counter(plan)),
      nan_side_(find_nan_side(plan, nan_counter_)),
      nan_count_(plan.devices.on(nan_side_)->allocate(sizeof(u64))) {
  segment_firsts_.resize(plan.edges.size());
  queues_.kernels.on(Side::host)->use(pool_);
  for (const PlannedStage& planned : plan.stages) add_stage(planned, notes, control);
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
  for (const Running& stage : stages_) {
    if (stage.parallel) stage.parallel->dismiss();
  }
  queues_.uploads.reset();
  queues_.kernels.on(Side::accelerator).reset();
}

void GraphRunner::add_stage(const PlannedStage& planned, SpanNotes& notes, Control& control) {
  Running& stage = stages_.emplace_back(
      planned, planned.transform != nullptr ? plan_.edges[planned.output].block_frames : kUnbounded);
  if (planned.transform == nullptr) stage.ordered.emplace(plan_, planned, labels_, masked_gaps_, outbox_);
  if (planned.sifter != nullptr) {
    for (Running& other : stages_) {
      if (std::ranges::count(planned.feeders, other.planned.number) != 0) other.ordered->feed(*stage.ordered);
    }
    return;
  }
  stage.parallel.emplace(plan_, planned, *queues_.kernels.on(planned.side()), pool_,
                         &planned == nan_counter_ ? nan_count() : nullptr);
  if (planned.searches_spans()) {
    stage.ordered->search_with(steppers_.emplace_back(plan_, planned, *stage.parallel, notes, control));
  } else if (planned.side() == Side::accelerator) {
    warm_up(stage);
  }
}

void GraphRunner::warm_up(Running& stage) {
  const PlannedStage& planned = stage.planned;
  FrameCursor cursor = stage.cursor;
  const u64 frames =
      planned.reach.to_edges ? 1 : (cursor.start(0) * planned.reach.stride) + planned.reach.lookahead + 1;
  Window window = cursor.advance(frames, /*segment_ends=*/true);
  if (window.frames > planned.most_frames) return;  // the input is too short for it ever to run
  const Memory zeros = plan_.consumer().allocate(window.frames * plan_.edges[planned.input].stream.frame_bytes());
  window.samples = zeros.get();
  stage.parallel->warm_up(
      window, planned.transform != nullptr ? streams_.buffer(planned.output, Side::accelerator).place_of(0) : nullptr);
  record_graphs(stage);
}

void GraphRunner::adopt(size_t index, const PlannedStage& twin) {
  Running& stage = stages_[index];
  in_stage(stage.planned, [&] {
    if (stage.parallel) stage.parallel->replace_constants(twin.needs.constants);
    stage.planned.stage->adopt(*twin.stage);
    if (stage.parallel && stage.planned.side() == Side::accelerator) record_graphs(stage);
  });
}

void GraphRunner::keep(Archive& state) {
  for (Running& stage : stages_) {
    if (stage.parallel) stage.parallel->dismiss();  // copies would queue behind a resident kernel
  }
  state(restarts_, in_segment_, segment_firsts_, partly_searched_, streams_, labels_, masked_gaps_);
  state.keep_memory(nan_count_.get(), sizeof(u64), *queues_.kernels.on(nan_side_));
  for (Running& stage : stages_) {
    if (stage.parallel) state(stage.cursor, *stage.parallel);
    if (stage.ordered) state(*stage.ordered);
  }
  outbox_.set_restarts(restarts_);
}

// Launching a small block's several kernels takes longer than running them. Recording a graph takes longer still,
// so it is done beforehand, for the two windows that keep coming back: one frame, and a full block.
void GraphRunner::record_graphs(Running& stage) {
  const PlannedStage& planned = stage.planned;
  const PlannedEdge& input = plan_.edges[planned.input];
  if (!plan_.run.graphs || planned.needs.signs_receipt || (planned.input == 0 && input.stream.scaled_row_frames))
    return;
  StreamBuffer& from = streams_.buffer(planned.input, Side::accelerator);
  const bool output_moves =
      planned.transform != nullptr && plan_.edges[planned.output].overlap.on(Side::accelerator) != 0;
  if (!from.has_memory() || input.overlap.on(Side::accelerator) != 0 || output_moves || planned.reach.stride != 1 ||
      planned.reach.accumulates)
    return;
  for (const u64 frames : std::set<u64>{1, input.block_frames}) {
    if (frames * input.stream.frame_bytes() > 4 * kSmallBlockBytes) continue;
    for (u64 lane = 0; lane < plan_.lanes; ++lane) {
      stage.parallel->record(
          lane, {from.place_of(lane), 0, frames, 0, frames},
          planned.transform != nullptr ? streams_.buffer(planned.output, Side::accelerator).place_of(lane) : nullptr);
    }
  }
}

void GraphRunner::start_segment(u64 first) {
  streams_.start_segment(0, first);
  for (Running& stage : stages_) {
    if (!stage.parallel) continue;
    const u64 next = stage.cursor.start(streams_.end_of(stage.planned.input));
    if (stage.planned.transform != nullptr) streams_.start_segment(stage.planned.output, next);
  }
  for (size_t edge = 0; edge < segment_firsts_.size(); ++edge) segment_firsts_[edge] = streams_.end_of(edge);
}

void GraphRunner::count_nans_in(const std::byte* samples, u64 count) {
  const SampleType type = plan_.edges[0].stream.type;
  if (!is_float(type) || plan_.edges[0].stream.packing || nan_counter_ != nullptr) return;
  const u64 share = nan_side_ == Side::host ? std::max(ceil_div(count, pool_.threads()), kLeastShareBytes) : count;
  pool_.for_each(ceil_div(count, share), [&](u64 part) {
    count_nans(*queues_.kernels.on(nan_side_), type, samples + (part * share * size_of(type)),
               std::min(share, count - (part * share)), nan_count());
  });
}

GraphRunner::Lane& GraphRunner::next_lane(Lane::Kind kind, Block* block, u64 masked_frames) {
  Lane& lane = lanes_[launched_ % lanes_.size()];
  lane.kind = kind;
  lane.block = block;
  lane.masked_frames = masked_frames;
  return lane;
}

bool GraphRunner::launch_stages(bool segment_ends) {
  const u64 lane_number = launched_ % lanes_.size();
  Lane& lane = lanes_[lane_number];
  for (Running& stage : stages_) {
    const PlannedStage& planned = stage.planned;
    if (!stage.parallel) continue;
    in_stage(planned, [&] {
      Window window = stage.cursor.advance(streams_.end_of(planned.input), segment_ends);
      segment_ends = segment_ends && stage.cursor.drained();  // later stages may have more input to come
      window.lost = lane.masked_frames != 0 && planned.input == 0;
      if (lane.block != nullptr && planned.input == 0) window.scales = lane.block->scales;
      if (!window.empty()) window.samples = streams_.buffer(planned.input, planned.side()).at(window.first);
      if (window.begin == window.end || planned.transform == nullptr)
        return stage.parallel->start(lane_number, window, nullptr);
      StreamBuffer& output = streams_.buffer(planned.output, planned.side());
      stage.parallel->start(
          lane_number, window,
          output.append(window.begin, window.end - window.begin, lane_number, *queues_.kernels.on(planned.side())));
      streams_.produced(planned.output, window, lane_number);
    });
  }
  lane.source_end = streams_.end_of(0);
  if (lane.done) queues_.kernels.on(Side::accelerator)->record(*lane.done);
  ++launched_;
  return segment_ends;
}

void GraphRunner::launch(Block& block) {
  if (!std::exchange(in_segment_, true)) start_segment(block.first);
  restarts_ = block.restarts;
  next_lane(Lane::Kind::frames, &block);
  streams_.receive(block, launched_ % lanes_.size());
  count_nans_in(streams_.buffer(0, nan_side_).at(block.first), block.frames * plan_.edges[0].stream.values());
  launch_stages(/*segment_ends=*/false);
}

u64 GraphRunner::launch_masked(const Block& next) {
  const u64 frames = std::min(missing_before(next), plan_.block_frames);
  next_lane(Lane::Kind::frames, nullptr, frames);
  streams_.pass_over(frames);
  launch_stages(/*segment_ends=*/false);
  return frames;
}

// The source frames of this segment, at its two ends, for which some detector lacks part of what it looks at.
u64 GraphRunner::blind_frames() const {
  const auto frames_of = [&](size_t edge) { return streams_.end_of(edge) - segment_firsts_[edge]; };
  u64 covered = frames_of(0);
  for (const PlannedStage& stage : plan_.stages) {
    if (stage.detector == nullptr) continue;
    const PlannedEdge& input = plan_.edges[stage.input];
    u64 whole = frames_of(stage.input);
    if (stage.searches_spans() && whole < stage.reach.batch) whole = 0;
    if (stage.searches_spans() && dynamic_cast<const SpanSearch&>(*stage.detector).slides())
      whole = saturating_sub(whole, stage.reach.history);
    for (const Axis& axis : input.stream.axes)
      whole -= axis.sweep.empty() ? 0 : std::min(whole, std::ranges::max(axis.sweep));
    covered = std::min(covered, saturating_mul(whole, input.stride));
  }
  return frames_of(0) - covered;
}

bool GraphRunner::launch(const Break& cause) {
  if (!std::exchange(in_segment_, true)) start_segment(0);
  Lane& lane = next_lane(Lane::Kind::draining, nullptr);
  if (!launch_stages(/*segment_ends=*/true)) return false;
  in_segment_ = false;
  lane.kind = Lane::Kind::last_of_break;
  lane.break_kind = cause.kind;
  partly_searched_ += blind_frames();
  start_segment(cause.resumes_at);
  lane.resumes_at = segment_firsts_;
  return true;
}

bool GraphRunner::oldest_is_done() const {
  if (idle()) return false;
  const u64 lane_number = retired_ % lanes_.size();
  if (const auto& done = lanes_[lane_number].done) return done->reached();
  return std::ranges::all_of(
      stages_, [&](const Running& stage) { return !stage.parallel || stage.parallel->has_signed(lane_number); });
}

void GraphRunner::look_for_trouble() {
  for (Running& stage : stages_) {
    if (stage.parallel) in_stage(stage.planned, [&] { stage.parallel->restart_if_lost(retired_ % lanes_.size()); });
  }
}

void GraphRunner::run_ordered_part(Running& stage, u64 lane_number) {
  const Lane& lane = lanes_[lane_number];
  // Waiting for a slow sink counts end to end, but is not this stage's doing.
  const Clock::time_point start = plan_.run.timing ? Clock::now() - outbox_.time_stalled() : Clock::time_point{};
  // What a break settles is decided by the first frame that did not come.
  stage.ordered->decide_at(lane.kind != Lane::Kind::frames ? std::optional(lane.source_end) : std::nullopt);
  stage.parallel ? stage.ordered->join(*stage.parallel, lane_number) : stage.ordered->sift(lane.block, lane.source_end);
  if (plan_.run.timing) stage.ordered_time = Clock::now() - outbox_.time_stalled() - start;
}

Block* GraphRunner::retire() {
  const u64 lane_number = retired_ % lanes_.size();
  const Lane& lane = lanes_[lane_number];
  if (lane.block != nullptr) {
    labels_.enter(*lane.block);
    outbox_.set_restarts(lane.block->restarts);
  }
  if (lane.masked_frames != 0) {
    masked_gaps_.add(lane.source_end - lane.masked_frames, lane.masked_frames);
    labels_.pass_over(lane.source_end - lane.masked_frames, lane.masked_frames);
  }
  for (Running& stage : stages_) {
    in_stage(stage.planned, [&] {
      if (stage.ordered) return run_ordered_part(stage, lane_number);
      const auto faulted = [](const ParallelPart::Share& share) { return share.status().fault != 0; };
      if (std::ranges::any_of(stage.parallel->shares(lane_number), faulted))
        throw std::runtime_error(stage.planned.transform->fault_message());
    });
  }
  if (lane.kind == Lane::Kind::last_of_break) interrupt_stages(lane);
  // A break's candidates are sorted together, however many lanes it takes.
  if (lane.kind != Lane::Kind::draining) outbox_.decide_before(lane.source_end);
  if (lane.block != nullptr) labels_.leave();
  ++retired_;
  return lane.block;
}

void GraphRunner::interrupt_stages(const Lane& lane) {
  for (Running& stage : stages_) {
    const Break cause{lane.break_kind, lane.resumes_at[plan_.detector_of(stage.planned).input]};
    if (stage.ordered) in_stage(stage.planned, [&] { stage.ordered->interrupt(cause, lane.source_end); });
    if (stage.parallel && cause.kind == Break::Kind::end) stage.parallel->dismiss();
  }
  if (lane.break_kind == Break::Kind::restart) masked_gaps_.clear();
}

std::optional<Duration> GraphRunner::time_of(size_t index) const {
  const u64 lane_number = (retired_ - 1) % lanes_.size();
  const Running& stage = stages_[index];
  if (!stage.parallel) return stage.ordered_time;
  if (stage.parallel->shares(lane_number).empty()) return std::nullopt;
  return stage.parallel->time_taken(lane_number) + stage.ordered_time;
}

std::map<std::string, double> GraphRunner::figures_of(size_t index) const {
  const Running& stage = stages_[index];
  return stage.parallel ? stage.parallel->figures() : stage.planned.stage->figures({});
}

u64 GraphRunner::frames_cut_short() const {
  u64 most = 0;
  for (const Stepper& stepper : steppers_) most = std::max(most, stepper.frames_cut_short());
  return most;
}

// The stages take turns, so their mean never stands still.
std::optional<double> GraphRunner::frames_searched() const {
  if (steppers_.empty()) return std::nullopt;
  double sum = 0;
  for (const Stepper& stepper : steppers_) sum += stepper.frames_searched();
  return sum / static_cast<double>(steppers_.size());
}

void GraphRunner::warn_of_omissions() {
  for (Stepper& stepper : steppers_) stepper.warn_of_omissions();
}

u64 GraphRunner::read_nan_count() {
  u64 count = 0;
  Queue& queue = *queues_.kernels.on(nan_side_);
  queue.copy(reinterpret_cast<std::byte*>(&count), nan_count_.get(), sizeof count);
  queue.finish();
  return count;
}

}  // namespace sluice
