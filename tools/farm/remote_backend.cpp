#include "sluice/tools/farm/remote_backend.hpp"

#include "sluice/pipeline/engine/frame_cursor.hpp"

namespace sluice::farm {

void RemoteBackend::add_task(Step::Kind kind, u64 frames, Block* block, const Break& cause) {
  hand_out(in_flight_.emplace_back(Task{{kind, {front_.restarts, front_.end}, frames}, segment_first_, block, cause}));
  front_.end += frames;
}

void RemoteBackend::launch(Block& block) {
  if (!front_.in_segment) segment_first_ = block.first;
  front_ = {block.restarts, block.first, true};
  add_task(Step::Kind::frames, block.frames, &block);
}

bool RemoteBackend::launch(const Break& cause) {
  add_task(Step::Kind::interruption, 0, nullptr, cause);
  front_.in_segment = false;
  front_.end = segment_first_ = cause.resumes_at;
  return true;
}

u64 RemoteBackend::launch_masked(u64 frames) {
  add_task(Step::Kind::masked, frames, nullptr);
  return frames;
}

StageBackend::Retired RemoteBackend::retire(OrderedStages& ordered) {
  const Task task = in_flight_.front();
  in_flight_.pop_front();
  Lane lane{
      .block = task.block, .source_end = task.step.end(), .stages = std::vector<KernelResults>(plan_.stages.size())};
  if (task.step.kind == Step::Kind::masked) lane.masked_frames = task.step.frames;
  if (task.step.kind == Step::Kind::interruption) {
    lane.kind = Lane::Kind::last_of_break;
    lane.break_kind = task.cause.kind;
    lane.resumes_at = segment_of(task.cause.resumes_at, task.cause.resumes_at, /*ends_there=*/false).firsts;
  }
  return {task.block, !work_off(task, lane, ordered)};
}

RemoteBackend::Segment RemoteBackend::segment_of(u64 source_first, u64 source_end, bool ends_there) const {
  Segment segment{std::vector<u64>(plan_.edges.size()), std::vector<u64>(plan_.edges.size())};
  segment.firsts[0] = source_first;
  segment.ends[0] = source_end;
  for (const PlannedStage& stage : plan_.stages) {
    if (stage.transform == nullptr) continue;
    FrameCursor cursor(stage.reach, kUnbounded);
    segment.firsts[stage.output] = cursor.start(segment.firsts[stage.input]);
    segment.ends[stage.output] = cursor.advance(segment.ends[stage.input], ends_there).end;
    for (const PlannedOutput& output : stage.more_outputs) {
      const auto [first, end] = output.frames_of(segment.firsts[stage.output], segment.ends[stage.output]);
      segment.firsts[output.edge] = first;
      segment.ends[output.edge] = end;
    }
  }
  return segment;
}

}  // namespace sluice::farm
