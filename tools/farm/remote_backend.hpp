#pragma once

#include "sluice/pipeline/engine/stage_backend.hpp"
#include "sluice/pipeline/events/ordered_stages.hpp"
#include "sluice/tools/farm/partial_results.hpp"

namespace sluice::farm {

// The collector's stages: only their ordered parts run here. Each step takes one lane.
class RemoteBackend : public StageBackend {
 public:
  RemoteBackend(const Plan& plan, Outbox& outbox) : plan_(plan), ordered_(plan, outbox) {}

  [[nodiscard]] bool idle() const final { return in_flight_.empty(); }
  [[nodiscard]] bool has_free_lane() override { return idle(); }
  [[nodiscard]] bool oldest_is_done() override { return !idle(); }
  [[nodiscard]] Front front() const final { return front_; }

  void launch(Block& block) final;
  bool launch(const Break& cause) final;
  u64 launch_masked(u64 frames) final;
  Retired retire() final;

  [[nodiscard]] u64 held_since(size_t index) const final { return ordered_.part_of(index).held_since(); }
  void adopt(size_t index, const PlannedStage& twin) final { plan_.stages[index].stage->adopt(*twin.stage); }
  void keep(Archive& /*state*/) final { throw std::logic_error("a farm's checkpoint holds ranges, and no state"); }
  [[nodiscard]] u64 frames_cut_short() const final { return ordered_.frames_cut_short(); }
  [[nodiscard]] u64 candidates_of(size_t index) const final { return ordered_.candidates_of(index); }
  void warn_of_omissions() final { ordered_.warn_of_omissions(); }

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
  // Returns false if it was lost.
  virtual bool work_off(const Task& task, const Lane& lane) = 0;

  [[nodiscard]] Segment segment_of(u64 source_first, u64 source_end, bool ends_there) const;
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] OrderedStages& ordered() { return ordered_; }
  [[nodiscard]] const OrderedStages& ordered() const { return ordered_; }

 private:
  void add_task(Step::Kind kind, u64 frames, Block* block, const Break& cause = {});

  const Plan& plan_;
  OrderedStages ordered_;
  Front front_;
  u64 segment_first_ = 0;
  std::deque<Task> in_flight_;
};

}  // namespace sluice::farm
