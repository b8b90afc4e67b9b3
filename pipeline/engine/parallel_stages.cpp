#include "sluice/pipeline/engine/parallel_stages.hpp"

#include <set>
#include <utility>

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

}  // namespace

ParallelStages::ParallelStages(const Plan& plan, SpanNotes& notes, Control& control)
    : plan_(plan),
      queues_(plan),
      pool_(plan.kernel_threads(), plan.run.wait, plan.run.helper_cores()),
      streams_(plan, queues_),
      nan_counter_(find_nan_counter(plan)),
      nan_side_(find_nan_side(plan, nan_counter_)),
      nan_count_(plan.devices.on(nan_side_)->allocate(sizeof(u64))) {
  segment_firsts_.resize(plan.edges.size());
  segment_ends_.resize(plan.edges.size());
  queues_.kernels.on(Side::host)->use(pool_);
  for (const PlannedStage& planned : plan.stages) add_stage(planned, notes, control);
  if (nan_side_ == Side::accelerator) count_nans_in(plan.devices.on(nan_side_)->allocate(sizeof(double)).get(), 1);

  const bool needs_events = std::ranges::any_of(plan.stages, [](const PlannedStage& stage) {
    return stage.side() == Side::accelerator && !stage.needs.signs_receipt;
  });
  for (u64 lane = 0; lane < plan.lanes; ++lane) {
    lanes_.emplace_back().resumes_at.resize(plan.edges.size());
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
  if (planned.searches_spans()) {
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
  if (window.frames > planned.most_frames) return;  // the input is too short for it ever to run
  const Memory zeros = plan_.consumer().allocate(window.frames * plan_.edges[planned.input].stream.frame_bytes());
  window.samples = zeros.get();
  stage.parallel->warm_up(
      window, planned.transform != nullptr ? streams_.buffer(planned.output, Side::accelerator).place_of(0) : nullptr);
  record_graphs(stage);
}

void ParallelStages::adopt(size_t index, const PlannedStage& twin) {
  Running& stage = stages_[index];
  in_stage(stage.planned, [&] {
    if (stage.parallel) stage.parallel->replace_constants(twin.needs.constants);
    stage.planned.stage->adopt(*twin.stage);
    if (stage.parallel && stage.planned.side() == Side::accelerator) record_graphs(stage);
  });
}

void ParallelStages::dismiss_kernels() const {
  for (const Running& stage : stages_) {
    if (stage.parallel) stage.parallel->dismiss();
  }
}

void ParallelStages::keep_streams(Archive& state) {
  dismiss_kernels();
  state(restarts_, in_segment_, segment_firsts_, blind_frames_, streams_);
}

void ParallelStages::keep_nan_count(Archive& state) {
  state.keep_memory(nan_count_.get(), sizeof(u64), *queues_.kernels.on(nan_side_));
}

void ParallelStages::keep_stage(size_t index, Archive& state) {
  if (Running& stage = stages_[index]; stage.parallel) state(stage.cursor, *stage.parallel);
}

// Launching a small block's several kernels takes longer than running them. Recording a graph takes longer still,
// so it is done beforehand, for the two windows that keep coming back: one frame, and a full block.
void ParallelStages::record_graphs(Running& stage) {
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

void ParallelStages::start_segment(u64 first) {
  streams_.start_segment(0, first);
  for (Running& stage : stages_) {
    if (!stage.parallel) continue;
    const u64 next = stage.cursor.start(streams_.end_of(stage.planned.input));
    if (stage.planned.transform != nullptr) streams_.start_segment(stage.planned.output, next);
  }
  for (size_t edge = 0; edge < segment_firsts_.size(); ++edge) segment_firsts_[edge] = streams_.end_of(edge);
}

bool ParallelStages::has_nans() const {
  return is_float(plan_.edges[0].stream.type) && !plan_.edges[0].stream.packing;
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

bool ParallelStages::launch_stages(bool segment_ends) {
  const u64 lane_number = launched_ % lanes_.size();
  OwnLane& lane = lanes_[lane_number];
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

void ParallelStages::launch(Block& block) {
  if (!std::exchange(in_segment_, true)) start_segment(block.first);
  restarts_ = block.restarts;
  next_lane(Lane::Kind::frames, &block);
  streams_.receive(block, launched_ % lanes_.size());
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
    if (stage.detector == nullptr) continue;
    const PlannedEdge& input = plan.edges[stage.input];
    u64 whole = frames_of(stage.input);
    if (stage.searches_spans() && whole < stage.reach.batch) whole = 0;
    if (stage.searches_spans() && dynamic_cast<const SpanSearch&>(*stage.detector).slides())
      whole = saturating_sub(whole, stage.reach.history);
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
  for (size_t edge = 0; edge < segment_ends_.size(); ++edge) segment_ends_[edge] = streams_.end_of(edge);
  blind_frames_ += count_blind_frames(plan_, segment_firsts_, segment_ends_);
  start_segment(cause.resumes_at);
  lane.resumes_at = segment_firsts_;
  return true;
}

bool ParallelStages::oldest_is_done() const {
  if (idle()) return false;
  const u64 lane_number = retired_ % lanes_.size();
  if (const auto& done = lanes_[lane_number].done) return done->reached();
  return std::ranges::all_of(
      stages_, [&](const Running& stage) { return !stage.parallel || stage.parallel->has_signed(lane_number); });
}

void ParallelStages::look_for_trouble() {
  for (Running& stage : stages_) {
    if (stage.parallel) in_stage(stage.planned, [&] { stage.parallel->restart_if_lost(retired_ % lanes_.size()); });
  }
}

const Lane& ParallelStages::open_oldest() {
  const u64 lane_number = retired_ % lanes_.size();
  const auto faulted = [](const KernelLauncher::Share& share) { return share.status().fault != 0; };
  for (const Running& stage : stages_) {
    if (stage.planned.transform != nullptr && std::ranges::any_of(stage.parallel->shares(lane_number), faulted))
      in_stage(stage.planned, [&] { throw std::runtime_error(stage.planned.transform->fault_message()); });
  }
  return lanes_[lane_number];
}

void ParallelStages::close_oldest() {
  const Lane& lane = lanes_[retired_++ % lanes_.size()];
  if (lane.kind == Lane::Kind::last_of_break && lane.break_kind == Break::Kind::end) dismiss_kernels();
}

std::optional<Duration> ParallelStages::time_of(size_t index) const {
  const u64 lane_number = (retired_ - 1) % lanes_.size();
  const Running& stage = stages_[index];
  if (!stage.parallel || stage.parallel->shares(lane_number).empty()) return std::nullopt;
  return stage.parallel->time_taken(lane_number);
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

}  // namespace sluice
