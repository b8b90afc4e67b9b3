// What the executor needs of the half of the engine that runs kernels.
#pragma once

#include "sluice/pipeline/change.hpp"
#include "sluice/pipeline/events/ordered_stages.hpp"

namespace sluice {

// How far the source's frames have been launched.
struct LaunchCursor {
  u64 restarts = 0;
  u64 end = 0;
  bool in_segment = false;

  // Whether a break, or masked frames, must be launched before this block.
  [[nodiscard]] bool breaks_before(const Block& block) const {
    return in_segment && (block.restarts != restarts || block.first != end || block.starts_afresh);
  }
  // Dropped frames are never masked: that would cost as much as searching them.
  [[nodiscard]] bool can_mask_before(const Block& block, u64 expected_serial, u64 longest_gap) const {
    return block.restarts == restarts && !block.starts_afresh && block.serial == expected_serial &&
           block.first - end <= longest_gap;
  }
  [[nodiscard]] Break break_before(const Block& block) const {
    return {block.restarts != restarts ? Break::Kind::restart : Break::Kind::gap, block.first};
  }
};

// What a report can say only at the end of a run.
struct RunTotals {
  struct OfStage {
    std::map<std::string, double> figures;
    std::map<std::string, bool> flags;
  };

  std::vector<OfStage> stages;
  u64 nans = 0;
  u64 partly_searched = 0;  // frames, such as those at a segment's ends that some detector could not search in full
};

// The half of the engine that runs kernels, as the executor drives it: in this process, or in others.
// Each block in flight has a *lane*; lanes are launched and retired in order. Stages go by their place in the plan.
class StageBackend : Immovable {
 public:
  struct Retired {
    Block* block = nullptr;  // if the lane had one
    bool is_lost = false;    // the process that was to search it fell silent
  };

  virtual ~StageBackend() = default;

  [[nodiscard]] virtual bool idle() const = 0;
  [[nodiscard]] virtual bool has_free_lane() = 0;
  [[nodiscard]] virtual bool oldest_is_done() = 0;
  // For when the oldest lane is slow.
  virtual void look_for_trouble() {}
  [[nodiscard]] virtual LaunchCursor front() const = 0;

  virtual void launch(Block& block) = 0;
  // Returns false if the break needs another lane, for which it must be called again.
  virtual bool launch(const Break& cause) = 0;
  // Launches some of these missing frames, masked. Returns how many.
  virtual u64 launch_masked(u64 frames) = 0;
  // Gives the oldest lane's results to the ordered half, and frees the lane.
  virtual Retired retire(OrderedStages& ordered) = 0;
  // See OrderedStages::MakeNode. A span search needs one, since only the backend can search its spans.
  virtual std::unique_ptr<CandidateNode> make_node(const NodeContext& context, size_t index) = 0;
  // The threads that taps may use between two lanes.
  [[nodiscard]] virtual Crew& crew() { return lone_thread(); }

  // While it is idle: gives a stage the values of its replacement.
  virtual void adopt(size_t index, const PlannedStage& replacement) = 0;
  // While it is idle: tells of a change that has been made.
  virtual void note(const Change& /*change*/) {}
  // While it is idle, and not in the middle of a break: saves or loads both halves, whose states are interleaved.
  virtual void keep(Archive& state, OrderedStages& ordered) = 0;

  // For any thread. See Progress.
  [[nodiscard]] virtual std::optional<double> frames_searched() const { return std::nullopt; }

  // Once the last lane is retired.
  [[nodiscard]] virtual RunTotals totals() = 0;
};

}  // namespace sluice
