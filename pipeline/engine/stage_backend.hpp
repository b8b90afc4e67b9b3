#pragma once

#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/change.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// How far the source's frames have been launched.
struct Front {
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

// The stages, as the executor drives them: in this process, or with their parallel parts in others.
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
  [[nodiscard]] virtual Front front() const = 0;

  virtual void launch(Block& block) = 0;
  // Returns false if the break needs another lane, for which it must be called again.
  virtual bool launch(const Break& cause) = 0;
  // Launches some of these missing frames, masked. Returns how many.
  virtual u64 launch_masked(u64 frames) = 0;
  // Runs the oldest lane's ordered parts and hands over its candidates.
  virtual Retired retire() = 0;

  // These three are about the lane just retired. Nothing, if the stage had no work.
  [[nodiscard]] virtual std::optional<Duration> time_of(size_t index) const = 0;
  // The source frame at which the earliest of a stage's frames that may yet get a candidate was due, or kUnbounded.
  [[nodiscard]] virtual u64 held_since(size_t index) const = 0;
  [[nodiscard]] virtual Crew& crew() { return lone_thread(); }

  // These three are for while it is idle. The first gives a stage the values of its twin.
  virtual void adopt(size_t index, const PlannedStage& twin) = 0;
  virtual void note(const Change& /*change*/) {}
  // Not in the middle of a break.
  virtual void keep(Archive& state) = 0;
  // The source frames whose spans a stop has kept some stage from searching in full.
  [[nodiscard]] virtual u64 frames_cut_short() const = 0;

  // These are for any thread. See Progress for the first.
  [[nodiscard]] virtual std::optional<double> frames_searched() const { return std::nullopt; }
  [[nodiscard]] virtual u64 candidates_of(size_t index) const = 0;

  // These are for after the run.
  [[nodiscard]] virtual std::map<std::string, double> figures_of(size_t index) = 0;
  [[nodiscard]] virtual std::map<std::string, bool> flags_of(size_t index) const = 0;
  virtual u64 read_nan_count() = 0;
  // The frames that some detector could not search in full.
  [[nodiscard]] virtual u64 partly_searched() const = 0;
  virtual void warn_of_omissions() = 0;
};

}  // namespace sluice
