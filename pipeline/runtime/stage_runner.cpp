#include "sluice/pipeline/runtime/stage_runner.hpp"

namespace sluice {

StageRunner::StageRunner(const Plan& plan, const PlannedStage& stage, Queue& queue, const LabelHistory& labels,
                         Outbox& outbox)
    : stage_(stage),
      queue_(queue),
      labels_(labels),
      outbox_(outbox),
      input_stride_(plan.edges[stage.input].stride),
      lookahead_(plan.lookahead_of(stage)),
      published_(plan.catalog[stage.number].published),
      cursor_(stage.reach, stage.transform != nullptr) {
  Device& device = *plan.devices.on(stage.side());
  scratch_ = device.allocate(stage.needs.scratch_bytes);
  if (const auto constants = stage.needs.constants; !constants.empty()) {
    constants_ = device.allocate(constants.size());
    queue.copy(constants_.get(), constants.data(), constants.size());
    queue.finish();
  }
  const u64 result_bytes = padded(sizeof(Status)) + (stage.page_pieces * stage.needs.piece_bytes);
  for (u64 lane = 0; lane < plan.lanes; ++lane) {
    lanes_.push_back({{}, device.allocate_shared(result_bytes), device.make_event(), device.make_event()});
  }
  if (stage.detector != nullptr) stage.detector->begin();
}

void StageRunner::run_parallel_part(const Lane& lane, std::byte* output, u64 resume_at) {
  const Work work{queue_, lane.window, scratch_.get(), constants_.get()};
  if (stage_.transform != nullptr) {
    stage_.transform->transform(work, output, &lane.status().fault);
  } else {
    stage_.detector->search(work, {lane.pieces(), stage_.page_pieces, &lane.status().page, resume_at});
  }
}

void StageRunner::warm_up(const std::byte* input, std::byte* output) {
  Lane& lane = lanes_[0];
  FrameCursor cursor = cursor_;
  lane.window = cursor.advance((cursor.start(0) * stage_.reach.stride) + stage_.reach.lookahead + 1, false);
  lane.window.samples = input;
  run_parallel_part(lane, output, 0);
  queue_.finish();
  lane.status() = {};
}

const Window& StageRunner::launch(u64 lane_number, const StreamBuffer& input, u64 input_end, bool segment_ends,
                                  StreamBuffer* output) {
  Lane& lane = lanes_[lane_number];
  Window& window = lane.window = cursor_.advance(input_end, segment_ends);
  if (window.empty()) return window;
  window.samples = input.at(window.first);
  std::byte* place =
      output != nullptr ? output->append(window.begin, window.end - window.begin, lane_number, queue_) : nullptr;
  queue_.record(*lane.started);
  run_parallel_part(lane, place, 0);
  queue_.record(*lane.ended);
  return window;
}

void StageRunner::join_pages(const Lane& lane) {
  for (;;) {
    const PageEnd page = lane.status().page;
    stage_.detector->join(lane.window, {lane.pieces(), page.pieces * stage_.needs.piece_bytes}, *this);
    if (!page.more) return;
    run_parallel_part(lane, nullptr, page.resume_at);
    queue_.finish();
  }
}

std::optional<Duration> StageRunner::retire(u64 lane_number, std::optional<u64> break_frame) {
  break_frame_ = break_frame;
  const Lane& lane = lanes_[lane_number];
  if (lane.window.empty()) return std::nullopt;
  const Duration parallel = lane.ended->since(*lane.started);
  if (stage_.transform != nullptr) {
    if (lane.status().fault != 0) throw std::runtime_error(stage_.transform->fault_message());
    return parallel;
  }
  const Clock::time_point start = Clock::now();
  join_pages(lane);
  stage_.detector->settle(lane.window, *this);
  return parallel + (Clock::now() - start);
}

void StageRunner::interrupt(const Break& cause) {
  if (stage_.detector != nullptr) stage_.detector->interrupt(cause, *this);
}

void StageRunner::emit(const Finding& finding, std::span<const Number> fields) {
  ++candidates_;
  if (!published_) return;
  const u64 decision_frame = break_frame_.value_or((finding.settled_at * input_stride_) + lookahead_);
  outbox_.add({decision_frame, finding.frame, finding.cell, stage_.number, finding.rank, finding.label}, fields);
}

}  // namespace sluice
