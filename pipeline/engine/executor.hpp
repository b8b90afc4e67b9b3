// The loop that takes blocks from the ring through both halves of the engine.
#pragma once

#include <deque>

#include "sluice/pipeline/engine/bottleneck.hpp"
#include "sluice/pipeline/engine/change_queue.hpp"
#include "sluice/pipeline/engine/stage_backend.hpp"
#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/pipeline/latency.hpp"
#include "sluice/pipeline/ring.hpp"
#include "sluice/pipeline/spans/span_notes.hpp"

namespace sluice {

struct ExecutorCounts {
  Counter processed;
  Counter shed;
  Counter abandoned;  // because the run failed
  Counter paused;
  Counter silent;
  Counter taken_blocks;
  Counter released_blocks;
  Counter gaps;
  Counter masked;
};

// Takes blocks from the ring through the stages to the outbox, and holds them to their budgets.
// It has no thread of its own: call run(), or step() until finished().
class Executor {
 public:
  // With no backend, it runs every stage itself.
  Executor(const Plan& plan, Ring& ring, Outbox& outbox, Control& control,
           std::unique_ptr<StageBackend> backend = nullptr);

  // Before it steps.
  void add_tap(FrameTap& tap) { taps_.push_back(&tap); }
  void make_checkpoints(Duration period);
  // Returns the first source frame that it still needs.
  Position resume(Archive& state);
  // Loads the spans' progress, which follows the publisher's state in a checkpoint.
  void resume_spans(Archive& state) { state(notes_); }

  // Does what can be done without waiting. Returns whether there was anything.
  bool step();
  [[nodiscard]] bool finished() const { return finished_; }

  // Steps to the end, and closes the outbox. After a failure it still empties the ring, so the source never hangs.
  void run();

  // Any thread may call the functions of this group.
  [[nodiscard]] ChangeQueue& change_queue() { return change_queue_; }
  [[nodiscard]] bool paused() const { return paused_; }
  [[nodiscard]] const BottleneckFinder& bottleneck() const { return bottleneck_; }
  [[nodiscard]] const ExecutorCounts& counts() const { return counts_; }
  // One for each stage in the plan's order, then the one for end to end.
  [[nodiscard]] const std::deque<LatencyMeter>& meters() const { return meters_; }
  [[nodiscard]] u64 candidates_of(size_t stage) const { return ordered_.candidates_of(stage); }
  [[nodiscard]] std::optional<double> frames_searched() const { return backend_->frames_searched(); }

  // For after the run. They are empty if it failed.
  [[nodiscard]] const RunTotals& totals() const { return totals_; }

 private:
  bool launch_next();
  bool apply_change();
  // A resumed run must search again any span that was cut short, so no checkpoint may lie past one.
  [[nodiscard]] bool wants_checkpoint() const {
    return checkpoint_period_ && unsaved_ && ordered_.frames_cut_short() == 0;
  }
  bool make_checkpoint();
  void keep(Archive& state);
  void launch_gap();
  void finish();
  Block* take_block();
  Counter* reason_to_drop(const Block& block);
  [[nodiscard]] bool holds_source_back() const;
  [[nodiscard]] bool should_shed(const Block& block) const;
  void retire_oldest();
  void time_oldest(const Block* block);
  bool check_budget(LatencyMeter& meter, Duration latency);
  void wait_for_work(Backoff& backoff);
  void abandon_everything();

  const Plan& plan_;
  Ring& ring_;
  Outbox& outbox_;
  Control& control_;
  SpanNotes notes_;
  std::unique_ptr<StageBackend> backend_;
  OrderedStages ordered_;
  std::deque<LatencyMeter> meters_;
  ExecutorCounts counts_;
  ChangeQueue change_queue_;
  BottleneckFinder bottleneck_;
  std::vector<FrameTap*> taps_;
  std::vector<Block*> held_;  // taken from the ring and not yet released, oldest first
  Block* next_ = nullptr;     // waits for the break before it to be launched
  RunTotals totals_;
  u64 longest_masked_gap_;
  bool works_at_breaks_;  // stages that gather frames may do most of their work there
  bool shedding_ = false;
  u64 next_serial_ = 0;  // of the block after the latest launched
  u64 taken_end_ = 0;    // of the latest block from the ring, dropped or not
  u64 taken_restarts_ = 0;
  std::optional<Duration> checkpoint_period_;
  Clock::time_point checkpoint_due_;
  bool unsaved_ = true;
  std::atomic<bool> paused_ = false;
  std::optional<Clock::time_point> draining_since_;  // set once the end is being launched
  bool ending_ = false;
  bool finished_ = false;
};

}  // namespace sluice
