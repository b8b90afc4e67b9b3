// The first rank's part in one job, beside its work as a worker. It is the backend of an ordinary run, whose stages
// have their parallel parts on other ranks.
#pragma once

#include "sluice/pipeline/engine/frame_cursor.hpp"
#include "sluice/pipeline/engine/stage_backend.hpp"
#include "sluice/tools/farm/mpi_transport.hpp"
#include "sluice/tools/farm/rank_table.hpp"

namespace sluice::farm {

// All of it must outlive the collector.
struct CollectorContext {
  MpiTransport& transport;
  RankTable& ranks;
  const Plan& plan;
  Control& control;
  std::optional<u64> overlap;
};

// Each step takes one lane.
class Collector : public StageBackend {
 public:
  explicit Collector(const CollectorContext& context) : context_(context) {}

  // Takes the source's place, on its thread, unless the plan's blocks have samples.
  virtual void produce(BlockWriter& /*writer*/) {}
  // Adds to the run's report, on any thread.
  virtual void amend(Report& /*report*/) const {}

  [[nodiscard]] bool idle() const final { return in_flight_.empty(); }
  [[nodiscard]] bool has_free_lane() override { return idle(); }
  [[nodiscard]] bool oldest_is_done() override { return !idle(); }
  [[nodiscard]] LaunchCursor front() const final { return front_; }

  void launch(Block& block) final {
    if (!front_.in_segment) segment_first_ = block.first;
    front_ = {block.restarts, block.first, true};
    add_task(Step::Kind::frames, block.frames, &block);
  }

  bool launch(const Break& cause) final {
    add_task(Step::Kind::interruption, 0, nullptr, cause);
    front_.in_segment = false;
    front_.end = segment_first_ = cause.resumes_at;
    return true;
  }

  u64 launch_masked(u64 frames) final {
    add_task(Step::Kind::masked, frames, nullptr);
    return frames;
  }

  Retired retire(OrderedStages& ordered) final {
    const Task task = in_flight_.front();
    in_flight_.pop_front();
    Lane lane{
        .block = task.block, .source_end = task.step.end(), .stages = std::vector<KernelResults>(plan().stages.size())};
    if (task.step.kind == Step::Kind::masked) lane.masked_frames = task.step.frames;
    if (task.step.kind == Step::Kind::interruption) {
      lane.kind = Lane::Kind::last_of_break;
      lane.break_kind = task.cause.kind;
      lane.resumes_at = segment_of(task.cause.resumes_at, task.cause.resumes_at, /*ends_there=*/false).firsts;
    }
    return {task.block, !retire_task(task, lane, ordered)};
  }

  void adopt(size_t index, const PlannedStage& replacement) final {
    plan().stages[index].part(replacement.number).stage->adopt(*replacement.stage);
  }
  void keep(Archive& /*state*/, OrderedStages& /*ordered*/) final {
    throw std::logic_error("a farm's checkpoint holds ranges, and no state");
  }

 protected:
  struct Task {
    Step step;
    u64 segment_first = 0;
    Block* block = nullptr;
    Break cause{};

    [[nodiscard]] bool is_end() const {
      return step.kind == Step::Kind::interruption && cause.kind == Break::Kind::end;
    }
  };

  // The frames that the stages have made of a segment so far, on each edge.
  struct Segment {
    std::vector<u64> firsts;
    std::vector<u64> ends;
  };

  virtual void hand_out(const Task& /*task*/) {}
  // Fills the lane with what the ranks found, and retires it. Returns false if that was lost.
  virtual bool retire_task(const Task& task, Lane& lane, OrderedStages& ordered) = 0;

  [[nodiscard]] Segment segment_of(u64 source_first, u64 source_end, bool ends_there) const {
    Segment segment{std::vector<u64>(plan().edges.size()), std::vector<u64>(plan().edges.size())};
    segment.firsts[0] = source_first;
    segment.ends[0] = source_end;
    for (const PlannedStage& stage : plan().stages) {
      if (stage.transform == nullptr) continue;
      FrameCursor cursor(stage.reach, kUnbounded);
      const u64 first = cursor.start(segment.firsts[stage.input]);
      const u64 end = cursor.advance(segment.ends[stage.input], ends_there).end;
      for (const PlannedOutput& output : stage.outputs) {
        segment.firsts[output.edge] = output.frames_of(first, end).first;
        segment.ends[output.edge] = output.frames_of(first, end).end;
      }
    }
    return segment;
  }

  [[nodiscard]] const CollectorContext& context() const { return context_; }
  [[nodiscard]] const Plan& plan() const { return context_.plan; }

 private:
  void add_task(Step::Kind kind, u64 frames, Block* block, const Break& cause = {}) {
    hand_out(
        in_flight_.emplace_back(Task{{kind, {front_.restarts, front_.end}, frames}, segment_first_, block, cause}));
    front_.end += frames;
  }

  CollectorContext context_;
  LaunchCursor front_;
  u64 segment_first_ = 0;
  std::deque<Task> in_flight_;
};

}  // namespace sluice::farm
