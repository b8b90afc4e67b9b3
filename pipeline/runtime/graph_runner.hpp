#pragma once

#include <deque>

#include "sluice/pipeline/runtime/frame_cursor.hpp"
#include "sluice/pipeline/runtime/ordered_part.hpp"
#include "sluice/pipeline/runtime/stream_set.hpp"

namespace sluice {

// Drives blocks through the stages. Each block in flight has a *lane*; lanes are launched and retired in order.
// A break in the stream takes as many lanes as the stages need for the frames that were waiting for look-ahead.
class GraphRunner {
 public:
  GraphRunner(const Plan& plan, Outbox& outbox, SpanNotes& notes, Control& control);
  ~GraphRunner();

  [[nodiscard]] bool idle() const { return retired_ == launched_; }
  [[nodiscard]] bool has_free_lane() const { return launched_ - retired_ < lanes_.size(); }
  [[nodiscard]] bool oldest_is_done() const;
  // For when the oldest lane is slow: a receipt that never comes reports no error by itself.
  void look_for_trouble();

  [[nodiscard]] bool restarts_before(const Block& block) const { return block.restarts != restarts_; }
  // Whether a break must be launched before this block.
  [[nodiscard]] bool breaks_before(const Block& block) const {
    return in_segment_ && (restarts_before(block) || block.first != streams_.end_of(0));
  }

  void launch(Block& block);
  // Returns false if the break needs another lane, for which it must be called again.
  bool launch(const Break& cause);
  // Launches up to a block of the frames that are missing before this one, masked. Returns how many.
  u64 launch_masked(const Block& next);
  [[nodiscard]] u64 missing_before(const Block& block) const { return block.first - streams_.end_of(0); }
  // Runs the oldest lane's ordered parts and hands over its candidates. Returns its block, or null if it had none.
  Block* retire();
  // The time of a stage, in the plan's order, on the block just retired. Nothing if it had no work.
  [[nodiscard]] std::optional<Duration> time_of(size_t index) const;

  // The source frame after those launched, and the restarts of the numbering before it.
  [[nodiscard]] u64 next_frame() const { return streams_.end_of(0); }
  [[nodiscard]] u64 restarts() const { return restarts_; }
  // While idle: gives a stage, in the plan's order, the values of its twin.
  void adopt(size_t index, const PlannedStage& twin);
  // While idle, and not in the middle of a break.
  void keep(Archive& state);
  [[nodiscard]] Crew& crew() { return pool_; }
  // The source frames whose spans a stop has kept some stage from searching in full.
  [[nodiscard]] u64 frames_cut_short() const;

  // These are for any thread. See Progress for the first.
  [[nodiscard]] std::optional<double> frames_searched() const;
  [[nodiscard]] u64 candidates_of(size_t stage) const {
    return stages_[stage].ordered ? stages_[stage].ordered->candidates() : 0;
  }

  // These are for after the run.
  [[nodiscard]] std::map<std::string, double> figures_of(size_t index) const;
  u64 read_nan_count();
  // The frames that some detector could not search in full.
  [[nodiscard]] u64 partly_searched() const { return partly_searched_ + frames_cut_short(); }
  void warn_of_omissions();

 private:
  struct Running {
    Running(const PlannedStage& stage, u64 most_frames) : planned(stage), cursor(stage.reach, most_frames) {}

    const PlannedStage& planned;
    FrameCursor cursor;
    std::optional<ParallelPart> parallel;  // all but sifters
    std::optional<OrderedPart> ordered;    // all but transforms
    Duration ordered_time{};
  };

  struct Lane {
    enum class Kind : std::uint8_t { frames, draining, last_of_break };

    Kind kind = Kind::frames;
    Block* block = nullptr;
    Break::Kind break_kind{};
    std::vector<u64> resumes_at;  // for each edge, after a break
    u64 source_end = 0;
    u64 masked_frames = 0;        // the last before `source_end`
    std::unique_ptr<Event> done;  // null if receipts tell it all
  };

  void add_stage(const PlannedStage& planned, SpanNotes& notes, Control& control);
  Lane& next_lane(Lane::Kind kind, Block* block, u64 masked_frames = 0);
  void run_ordered_part(Running& stage, u64 lane_number);
  void interrupt_stages(const Lane& lane);
  void warm_up(Running& stage);
  void record_graphs(Running& stage);
  void start_segment(u64 first);
  [[nodiscard]] u64 blind_frames() const;
  void count_nans_in(const std::byte* samples, u64 count);
  // Returns whether every stage has done all that it can.
  bool launch_stages(bool segment_ends);
  [[nodiscard]] u64* nan_count() const { return reinterpret_cast<u64*>(nan_count_.get()); }

  const Plan& plan_;
  Outbox& outbox_;
  Queues queues_;
  ThreadPool pool_;
  StreamSet streams_;
  LabelHistory labels_;
  MaskedGaps masked_gaps_;
  const PlannedStage* nan_counter_;  // or else a pass of its own counts them
  Side nan_side_;
  Memory nan_count_;
  std::deque<Running> stages_;
  std::deque<Stepper> steppers_;  // one for each SpanSearch
  std::vector<Lane> lanes_;
  u64 launched_ = 0;
  u64 retired_ = 0;
  u64 restarts_ = 0;
  bool in_segment_ = false;
  std::vector<u64> segment_firsts_;  // for each edge
  u64 partly_searched_ = 0;
};

}  // namespace sluice
