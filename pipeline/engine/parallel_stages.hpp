// The half of the engine that runs kernels, on the devices of this process.
#pragma once

#include <deque>

#include "sluice/pipeline/engine/frame_cursor.hpp"
#include "sluice/pipeline/engine/stage_backend.hpp"
#include "sluice/pipeline/engine/stepper.hpp"
#include "sluice/pipeline/engine/stream_set.hpp"

namespace sluice {

// Drives blocks through the stages' kernels in this process.
// A break in the stream takes as many lanes as the stages need for the frames that were waiting for look-ahead.
class ParallelStages final : public StageBackend {
 public:
  ParallelStages(const Plan& plan, SpanNotes& notes, Control& control);
  ~ParallelStages() override;

  [[nodiscard]] bool idle() const override { return retired_ == launched_; }
  [[nodiscard]] bool has_free_lane() override { return launched_ - retired_ < lanes_.size(); }
  [[nodiscard]] bool oldest_is_done() override;
  // Restarts a kernel whose receipt has not come, since that shows as no error.
  void look_for_trouble() override;
  [[nodiscard]] LaunchCursor front() const override { return {restarts_, streams_.ends()[0], in_segment_}; }

  void launch(Block& block) override;
  bool launch(const Break& cause) override;
  u64 launch_masked(u64 frames) override;
  // While idle: the next block begins a segment, and the frames that wait for look-ahead are forgotten.
  void abandon_segment() { in_segment_ = false; }

  // The oldest lane with its results, once it is done. They hold until close_oldest().
  const Lane& open_oldest();
  void close_oldest();
  Retired retire(OrderedStages& ordered) override;
  std::unique_ptr<CandidateNode> make_node(const NodeContext& context, size_t index) override;
  // Null unless the stage searches spans.
  [[nodiscard]] Stepper* stepper_of(size_t index) const { return stages_[index].stepper.get(); }
  [[nodiscard]] Crew& crew() override { return pool_; }

  void adopt(size_t index, const PlannedStage& replacement) override;
  void keep(Archive& state, OrderedStages& ordered) override;
  // While it is idle.
  [[nodiscard]] std::vector<u64> read_tallies(size_t index);
  [[nodiscard]] u64 read_nan_count();

  [[nodiscard]] std::optional<double> frames_searched() const override;
  [[nodiscard]] RunTotals totals() override;

 private:
  struct Running {
    Running(const PlannedStage& stage, u64 most_frames) : planned(stage), cursor(stage.reach, most_frames) {}

    const PlannedStage& planned;
    FrameCursor cursor;
    std::optional<KernelLauncher> parallel;  // all but sifters
    std::unique_ptr<Stepper> stepper;
  };

  struct OwnLane : Lane {
    std::unique_ptr<Event> done;  // null if receipts tell it all
  };

  void add_stage(const PlannedStage& planned, SpanNotes& notes, Control& control);
  Lane& next_lane(Lane::Kind kind, Block* block, u64 masked_frames = 0);
  void warm_up(Running& stage);
  void start_segment(u64 first);
  [[nodiscard]] bool has_nans() const;
  void count_nans_in(const std::byte* samples, u64 count);
  // Returns whether every stage has done all that it can.
  bool launch_stages(bool segment_ends);
  void launch_stage(Running& stage, Window window, u64 lane_number);
  void show_sides_to_sifter(const PlannedStage& sifter, std::vector<Window>& windows) const;
  // Ends any resident kernel, which a copy would otherwise wait behind.
  void dismiss_kernels() const;
  [[nodiscard]] u64* nan_count() const { return reinterpret_cast<u64*>(nan_count_.get()); }

  const Plan& plan_;
  Queues queues_;
  ThreadPool pool_;
  StreamSet streams_;
  const PlannedStage* nan_counter_;  // the stage that counts the source's NaNs, or null if a separate pass does
  Side nan_side_;
  Memory nan_count_;
  std::deque<Running> stages_;
  std::vector<OwnLane> lanes_;
  u64 launched_ = 0;
  u64 retired_ = 0;
  u64 restarts_ = 0;
  bool in_segment_ = false;
  std::vector<u64> earlier_ends_;  // of each edge, before the lane that is being launched
  u64 blind_frames_ = 0;
};

// The source frames of a segment, at its two ends, for which some detector lacks part of what it looks at.
// The segment is given by its first frame and its end on each edge.
u64 count_blind_frames(const Plan& plan, std::span<const u64> firsts, std::span<const u64> ends);

}  // namespace sluice
