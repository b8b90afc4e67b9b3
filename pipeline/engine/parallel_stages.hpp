#pragma once

#include <deque>

#include "sluice/pipeline/engine/frame_cursor.hpp"
#include "sluice/pipeline/engine/stage_backend.hpp"
#include "sluice/pipeline/engine/stream_set.hpp"
#include "sluice/pipeline/events/lane.hpp"
#include "sluice/pipeline/spans/stepper.hpp"

namespace sluice {

// Drives blocks through the transforms and the detectors' parallel parts. See StageBackend for what is not said here.
// A break in the stream takes as many lanes as the stages need for the frames that were waiting for look-ahead.
class ParallelStages : Immovable {
 public:
  ParallelStages(const Plan& plan, SpanNotes& notes, Control& control);
  ~ParallelStages();

  [[nodiscard]] bool idle() const { return retired_ == launched_; }
  [[nodiscard]] bool has_free_lane() const { return launched_ - retired_ < lanes_.size(); }
  [[nodiscard]] bool oldest_is_done() const;
  // A receipt that never comes reports no error by itself.
  void look_for_trouble();
  [[nodiscard]] Front front() const { return {restarts_, streams_.end_of(0), in_segment_}; }

  void launch(Block& block);
  bool launch(const Break& cause);
  u64 launch_masked(u64 frames);
  // While idle: the next block begins a segment, and the frames that wait for look-ahead are forgotten.
  void abandon_segment() { in_segment_ = false; }

  // The next three are for when the oldest lane is done. This one throws if a transform has faulted in it.
  const Lane& open_oldest();
  // Calls `join(window, pieces)` for each page of a detector's, and `settle(window)` after each window's last.
  template <class Join, class Settle>
  void read_pieces(size_t index, const Join& join, const Settle& settle);
  void close_oldest();
  // In the lane closed last.
  [[nodiscard]] std::optional<Duration> time_of(size_t index) const;

  // Null unless the stage searches spans.
  [[nodiscard]] Stepper* stepper_of(size_t index) const { return stages_[index].stepper.get(); }
  [[nodiscard]] Crew& crew() { return pool_; }
  // At the two ends of each segment so far.
  [[nodiscard]] u64 blind_frames() const { return blind_frames_; }

  // The rest are for while it is idle.
  void adopt(size_t index, const PlannedStage& twin);
  [[nodiscard]] std::vector<u64> read_tallies(size_t index);
  u64 read_nan_count();
  // In a checkpoint, the ordered parts' state lies between these.
  void keep_streams(Archive& state);
  void keep_nan_count(Archive& state);
  void keep_stage(size_t index, Archive& state);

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
  void record_graphs(Running& stage);
  void start_segment(u64 first);
  [[nodiscard]] bool has_nans() const;
  void count_nans_in(const std::byte* samples, u64 count);
  // Returns whether every stage has done all that it can.
  bool launch_stages(bool segment_ends);
  // A copy would queue behind a resident kernel.
  void dismiss_kernels() const;
  [[nodiscard]] u64* nan_count() const { return reinterpret_cast<u64*>(nan_count_.get()); }

  const Plan& plan_;
  Queues queues_;
  ThreadPool pool_;
  StreamSet streams_;
  const PlannedStage* nan_counter_;  // or else a pass of its own counts them
  Side nan_side_;
  Memory nan_count_;
  std::deque<Running> stages_;
  std::vector<OwnLane> lanes_;
  u64 launched_ = 0;
  u64 retired_ = 0;
  u64 restarts_ = 0;
  bool in_segment_ = false;
  std::vector<u64> segment_firsts_;  // for each edge
  std::vector<u64> segment_ends_;
  u64 blind_frames_ = 0;
};

template <class Join, class Settle>
void ParallelStages::read_pieces(size_t index, const Join& join, const Settle& settle) {
  Running& stage = stages_[index];
  for (const KernelLauncher::Share& share : stage.parallel->shares(retired_ % lanes_.size())) {
    if (!stage.stepper) {
      for (PageEnd page = stage.parallel->first_page(share);; page = stage.parallel->next_page(share, page.resume_at)) {
        const std::span pieces(share.pieces(), page.pieces * stage.planned.needs.piece_bytes);
        stage.planned.detector->arrange(pieces);
        join(share.window, pieces);
        if (!page.more) break;
      }
    }
    settle(share.window);
  }
}

// The source frames of a segment, at its two ends, for which some detector lacks part of what it looks at.
// The segment is given by its first frame and its end on each edge.
u64 count_blind_frames(const Plan& plan, std::span<const u64> firsts, std::span<const u64> ends);

}  // namespace sluice
