#include "sluice/pipeline/runtime/graph_runner.hpp"

#include "sluice/kernels/nan_count/nan_count.hpp"

namespace sluice {
namespace {

u64 label_frames(const Plan& plan) {
  u64 longest = 0;
  for (const PlannedStage& stage : plan.stages) {
    const u64 behind = (stage.reach.history + Emitter::kLabelMemory + 1) * plan.edges[stage.input].stride;
    longest = std::max(longest, behind + plan.lookahead_of(stage));
  }
  return longest + plan.block_frames;
}

template <class Step>
void blaming(const StageRunner& stage, const Step& step) {
  try {
    step();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("stage '" + stage.planned().name + "': " + error.what());
  }
}

}  // namespace

GraphRunner::GraphRunner(const Plan& plan, Outbox& outbox)
    : plan_(plan),
      outbox_(outbox),
      labels_(label_frames(plan)),
      stage_times_(plan.stages.size()),
      nan_side_(plan.edges[0].overlap.on(Side::accelerator) ? Side::accelerator : Side::host),
      nan_count_(plan.devices.on(nan_side_)->allocate(sizeof(u64))) {
  queues_.on(Side::host) = plan.devices.on(Side::host)->make_queue();
  if (const auto& accelerator = plan.devices.on(Side::accelerator)) {
    queues_.on(Side::accelerator) = accelerator->make_queue();
    uploads_ = accelerator->make_queue();
  }
  for (const PlannedEdge& edge : plan.edges) {
    edges_.push_back({{{make_buffer(edge, Side::host), make_buffer(edge, Side::accelerator)}}});
  }
  for (const PlannedStage& stage : plan.stages)
    stages_.emplace_back(plan, stage, *queues_.on(stage.side()), labels_, outbox);
  for (u64 lane = 0; lane < plan.lanes; ++lane) {
    lanes_.push_back({.resumes_at = std::vector<u64>(edges_.size()),
                      .uploaded = plan.consumer().make_event(),
                      .done = plan.consumer().make_event()});
  }
  warm_up();
}

// A queue's destructor waits for its work, which must end before the memory it uses is freed.
GraphRunner::~GraphRunner() {
  uploads_.reset();
  queues_.on(Side::accelerator).reset();
}

StreamBuffer GraphRunner::make_buffer(const PlannedEdge& edge, Side side) const {
  if (!edge.overlap.on(side)) return StreamBuffer(edge.stream.frame_bytes());
  const u64 bytes = edge.buffer_frames(side, plan_.lanes) * edge.stream.frame_bytes();
  const bool crosses = side == Side::host && edge.overlap.on(Side::accelerator);
  return {edge, side, plan_.lanes,
          crosses ? plan_.consumer().allocate_shared(bytes) : plan_.devices.on(side)->allocate(bytes)};
}

void GraphRunner::warm_up() {
  for (StageRunner& stage : stages_) {
    const PlannedStage& planned = stage.planned();
    if (planned.side() != Side::accelerator) continue;
    stage.warm_up(
        edges_[planned.input].buffers.on(Side::accelerator).memory(),
        planned.transform != nullptr ? edges_[planned.output].buffers.on(Side::accelerator).memory() : nullptr);
  }
  if (nan_side_ == Side::accelerator && is_float(plan_.edges[0].stream.type)) {
    count_nans(last_queue(), plan_.edges[0].stream.type, edges_[0].buffers.on(nan_side_).memory(), 1,
               reinterpret_cast<u64*>(nan_count_.get()));
    last_queue().finish();
  }
}

Queue& GraphRunner::last_queue() const {
  return *queues_.on(uploads_ ? Side::accelerator : Side::host);
}

void GraphRunner::start_segment(u64 first) {
  edges_[0].end = first;
  for (StageRunner& stage : stages_) {
    const u64 next = stage.start_segment(edges_[stage.planned().input].end);
    if (stage.planned().transform != nullptr) edges_[stage.planned().output].end = next;
  }
}

void GraphRunner::receive(const Block& block, u64 lane_number) {
  const StreamInfo& stream = plan_.edges[0].stream;
  const u64 bytes = block.frames * stream.frame_bytes();
  Edge& edge = edges_[0];
  if (StreamBuffer& buffer = edge.buffers.on(Side::accelerator); buffer.has_memory()) {
    Queue& kernels = *queues_.on(Side::accelerator);
    uploads_->copy(buffer.append(block.first, block.frames, lane_number, kernels), block.samples, bytes);
    uploads_->record(*lanes_[lane_number].uploaded);
    kernels.follow(*lanes_[lane_number].uploaded);
  }
  if (StreamBuffer& buffer = edge.buffers.on(Side::host); buffer.has_memory()) {
    Queue& host = *queues_.on(Side::host);
    host.copy(buffer.append(block.first, block.frames, lane_number, host), block.samples, bytes);
  } else {
    buffer.show(block.samples, block.first);
  }
  edge.end = block.first + block.frames;
  if (is_float(stream.type)) {
    count_nans(*queues_.on(nan_side_), stream.type, edge.buffers.on(nan_side_).at(block.first),
               block.frames * stream.cells(), reinterpret_cast<u64*>(nan_count_.get()));
  }
}

// Copies a transform's new frames to the other side, if a stage reads them there.
void GraphRunner::cross_sides(size_t edge_number, const Window& window, u64 lane_number) {
  const Side from = plan_.edges[edge_number].origin;
  const Side to = from == Side::host ? Side::accelerator : Side::host;
  auto& buffers = edges_[edge_number].buffers;
  if (!buffers.on(to).has_memory()) return;
  const u64 frames = window.end - window.begin;
  Queue& link = *queues_.on(Side::accelerator);
  link.copy(buffers.on(to).append(window.begin, frames, lane_number, *queues_.on(to)),
            buffers.on(from).at(window.begin), frames * plan_.edges[edge_number].stream.frame_bytes());
  if (to == Side::host) link.finish();
}

void GraphRunner::launch_stages(u64 lane_number, bool segment_ends) {
  for (StageRunner& stage : stages_) {
    blaming(stage, [&] {
      const PlannedStage& planned = stage.planned();
      const Edge& input = edges_[planned.input];
      StreamBuffer* output =
          planned.transform != nullptr ? &edges_[planned.output].buffers.on(planned.side()) : nullptr;
      const Window& window =
          stage.launch(lane_number, input.buffers.on(planned.side()), input.end, segment_ends, output);
      if (output == nullptr || window.empty()) return;
      edges_[planned.output].end = window.end;
      cross_sides(planned.output, window, lane_number);
    });
  }
  lanes_[lane_number].source_end = edges_[0].end;
  last_queue().record(*lanes_[lane_number].done);
  ++launched_;
}

void GraphRunner::launch(Block& block) {
  const u64 lane_number = launched_ % lanes_.size();
  if (!std::exchange(in_segment_, true)) start_segment(block.first);
  lanes_[lane_number].block = &block;
  receive(block, lane_number);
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
  for (size_t edge = 0; edge < edges_.size(); ++edge) lane.resumes_at[edge] = edges_[edge].end;
}

GraphRunner::Retired GraphRunner::retire() {
  const u64 lane_number = retired_ % lanes_.size();
  const Lane& lane = lanes_[lane_number];
  const bool is_break = lane.block == nullptr;
  if (!is_break) labels_.remember(*lane.block);
  for (size_t index = 0; index < stages_.size(); ++index) {
    StageRunner& stage = stages_[index];
    blaming(stage, [&] {
      // What a break settles is decided by the first frame that did not come.
      stage_times_[index] = stage.retire(lane_number, is_break ? std::optional(lane.source_end) : std::nullopt);
      if (is_break) stage.interrupt({lane.break_kind, lane.resumes_at[stage.planned().input]});
    });
  }
  outbox_.decide_before(lane.source_end);
  ++retired_;
  return {lane.block, stage_times_};
}

u64 GraphRunner::read_nan_count() {
  u64 count = 0;
  Queue& queue = *queues_.on(nan_side_);
  queue.copy(reinterpret_cast<std::byte*>(&count), nan_count_.get(), sizeof count);
  queue.finish();
  return count;
}

}  // namespace sluice
