#pragma once

#include <deque>

#include "sluice/pipeline/runtime/frame_cursor.hpp"
#include "sluice/pipeline/runtime/ordered_part.hpp"
#include "sluice/pipeline/runtime/stream_set.hpp"

namespace sluice {

// Drives blocks through the stages. Each block in flight has a *lane*; lanes are launched and retired in order.
// A break in the stream takes a lane too, in which detectors search the frames that were waiting for look-ahead.
class GraphRunner {
 public:
  GraphRunner(const Plan& plan, Outbox& outbox);
  ~GraphRunner();

  [[nodiscard]] bool idle() const { return retired_ == launched_; }
  [[nodiscard]] bool has_free_lane() const { return launched_ - retired_ < lanes_.size(); }
  [[nodiscard]] bool oldest_is_done() const;
  // For when the oldest lane is slow: a receipt that never comes reports no error by itself.
  void look_for_trouble();

  // Whether a break must be launched before this block.
  [[nodiscard]] bool breaks_before(const Block& block) const {
    return in_segment_ && (block.restarts || block.first != streams_.end_of(0));
  }

  void launch(Block& block);
  void launch(const Break& cause);
  // Runs the oldest lane's ordered parts and hands over its candidates. Returns its block, or null for a break.
  Block* retire();
  // The time of a stage, in the plan's order, on the block just retired. Nothing if it had no work.
  [[nodiscard]] std::optional<Duration> time_of(size_t stage) const;

  // These two are for after the run.
  [[nodiscard]] u64 candidates_of(size_t stage) const {
    return stages_[stage].ordered ? stages_[stage].ordered->candidates() : 0;
  }
  u64 read_nan_count();

 private:
  struct Running {
    Running(const Plan& plan, const PlannedStage& stage, Queue& queue, ThreadPool& pool, u64* nans)
        : planned(stage), cursor(stage.reach, stage.transform != nullptr), parallel(plan, stage, queue, pool, nans) {}

    const PlannedStage& planned;
    FrameCursor cursor;
    ParallelPart parallel;
    std::optional<OrderedPart> ordered;
    Duration ordered_time{};
  };

  struct Lane {
    Block* block = nullptr;
    Break::Kind break_kind{};
    std::vector<u64> resumes_at;  // for each edge, after a break
    u64 source_end = 0;
    std::unique_ptr<Event> done;  // null if receipts tell it all
  };

  void warm_up(Running& stage);
  void record_graphs(Running& stage);
  void start_segment(u64 first);
  void count_nans_in(const std::byte* samples, u64 count);
  void launch_stages(u64 lane_number, bool segment_ends);
  [[nodiscard]] u64* nan_count() const { return reinterpret_cast<u64*>(nan_count_.get()); }

  const Plan& plan_;
  Outbox& outbox_;
  Queues queues_;
  ThreadPool pool_;
  StreamSet streams_;
  LabelHistory labels_;
  const PlannedStage* nan_counter_;  // or else a pass of its own counts them
  Side nan_side_;
  Memory nan_count_;
  std::deque<Running> stages_;
  std::vector<Lane> lanes_;
  u64 launched_ = 0;
  u64 retired_ = 0;
  bool in_segment_ = false;
};

}  // namespace sluice
