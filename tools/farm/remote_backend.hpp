// The base of a collector's backends, whose kernels run on other ranks.
#pragma once

#include "sluice/pipeline/engine/stage_backend.hpp"
#include "sluice/tools/farm/partial_results.hpp"

namespace sluice::farm {

// The collector's stages: only their ordered parts run here. Each step takes one lane.
class RemoteBackend : public StageBackend {
 public:
  explicit RemoteBackend(const Plan& plan) : plan_(plan) {}

  [[nodiscard]] bool idle() const final { return in_flight_.empty(); }
  [[nodiscard]] bool has_free_lane() override { return idle(); }
  [[nodiscard]] bool oldest_is_done() override { return !idle(); }
  [[nodiscard]] Front front() const final { return front_; }

  void launch(Block& block) final;
  bool launch(const Break& cause) final;
  u64 launch_masked(u64 frames) final;
  Retired retire(OrderedStages& ordered) final;

  void adopt(size_t index, const PlannedStage& replacement) final {
    plan_.stages[index].part(replacement.number).stage->adopt(*replacement.stage);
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
  };

  // The frames that the stages have made of a segment so far, on each edge.
  struct Segment {
    std::vector<u64> firsts;
    std::vector<u64> ends;
  };

  virtual void hand_out(const Task& /*task*/) {}
  // Fills the lane with what the ranks found, and retires it. Returns false if that was lost.
  virtual bool work_off(const Task& task, Lane& lane, OrderedStages& ordered) = 0;

  [[nodiscard]] Segment segment_of(u64 source_first, u64 source_end, bool ends_there) const;
  [[nodiscard]] const Plan& plan() const { return plan_; }

 private:
  void add_task(Step::Kind kind, u64 frames, Block* block, const Break& cause = {});

  const Plan& plan_;

  Front front_;
  u64 segment_first_ = 0;
  std::deque<Task> in_flight_;
};

}  // namespace sluice::farm
