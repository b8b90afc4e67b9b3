// A worker's half of the engine, when the ranks share one input.
#pragma once

#include "sluice/pipeline/engine/parallel_stages.hpp"
#include "sluice/tools/farm/messages.hpp"

namespace sluice::farm {

// Runs the stages' parallel parts on a rank, and keeps what they find.
//
// Each step comes with the results to add to, which must stay in place until finish(). With none it is overlap: it
// fills the stages' buffers, and counts for nothing.
class Searcher : Immovable {
 public:
  // `release` gets each block once it is no longer needed.
  Searcher(const Plan& plan, Control& control, std::function<void(Block&)> release);

  [[nodiscard]] Front front() const { return stages_.front(); }
  [[nodiscard]] bool idle() const { return stages_.idle(); }

  void search(Block& block, PartialResults* results);
  void mask(u64 frames, PartialResults* results);
  void interrupt(const Break& cause, PartialResults* results);
  // The next block does not follow the last.
  void start_afresh();

  void retire_oldest();
  // Completes all the results. Returns the work since the last call, less its time.
  Effort finish();
  // After that.
  void adopt(size_t index, const PlannedStage& replacement);

  // For any thread: it changes as long as the work goes on.
  [[nodiscard]] double progress() const;

 private:
  void claim_lane(PartialResults* results);
  void search_spans(size_t index, const KernelResults& lane, StageResults& results);
  void drain();
  // Adds to the results, if there are any, what was counted since the last call.
  void take_counts(PartialResults* results);

  const Plan& plan_;
  std::function<void(Block&)> release_;
  SpanNotes notes_;
  ParallelStages stages_;
  std::deque<PartialResults*> in_flight_;
  PartialResults* latest_ = nullptr;
  bool has_overlap_ = true;  // since the counts were taken
  std::vector<StageCounts> counts_;
  u64 nans_ = 0;
  Effort effort_;
  Counter lanes_retired_;
};

}  // namespace sluice::farm
