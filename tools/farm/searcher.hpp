// A worker's half of the engine, when the ranks share one input.
#pragma once

#include "sluice/pipeline/engine/parallel_stages.hpp"
#include "sluice/pipeline/ring.hpp"
#include "sluice/tools/farm/mpi_transport.hpp"

namespace sluice::farm {

// Labels are at the collector. In their place a search is given the frame's number, to pass on.
class SpanRecorder final : public Emitter {
 public:
  SpanRecorder(const SpanCutter& spans, size_t field_count, StageResults& results)
      : spans_(spans), field_count_(field_count), results_(results) {}

  Number* emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) override {
    results_.findings.push_back(
        {spans_.span_first(), frame, cell, settled_at, rank, label.has_event ? label.event : kUnbounded});
    results_.fields.resize(results_.fields.size() + field_count_);
    return results_.fields.data() + results_.fields.size() - field_count_;
  }

  [[nodiscard]] const FrameLabel& label_of(u64 frame) const override {
    return stand_ins_.emplace_back(FrameLabel{.event = frame, .has_event = true});
  }

 private:
  const SpanCutter& spans_;
  size_t field_count_;
  StageResults& results_;
  mutable std::deque<FrameLabel> stand_ins_;
};

// Runs the stages' parallel parts on a rank, and keeps what they find.
//
// Each step comes with the results to add to, which must stay in place until finish(). With none it is overlap: it
// fills the stages' buffers, and counts for nothing.
class Searcher : Immovable {
 public:
  Searcher(MpiTransport& transport, const Plan& plan)
      : plan_(plan),
        ring_(plan.consumer(), plan.slots, plan.slot_bytes()),
        stages_(plan, notes_, control_),
        counts_(plan.stages.size()),
        reporter_([this, &transport](const std::stop_token& stop) { report_progress(transport, stop); }) {}

  // It is aborted when the job ends.
  [[nodiscard]] Control& control() { return control_; }
  // Blocks come from here, and go back once they are searched.
  [[nodiscard]] Ring& ring() { return ring_; }
  [[nodiscard]] LaunchCursor front() const { return stages_.front(); }

  // Starts on a range or a deal. From here to finish(), the collector hears whether the work goes on.
  void begin() {
    began_ = Clock::now();
    is_busy_ = true;
  }

  // Any thread may tell of progress that is no search.
  void note_progress() { steps_ += 1; }

  void search(Block& block, PartialResults* results) {
    claim_lane(results);
    (results != nullptr ? work_.frames : work_.overlap_frames) += block.frames;
    stages_.launch(block);
  }

  void mask(u64 frames, PartialResults* results) {
    while (frames != 0) {
      claim_lane(results);
      frames -= stages_.launch_masked(frames);
    }
  }

  void interrupt(const Break& cause, PartialResults* results) {
    for (bool drained = false; !drained; drained = stages_.launch(cause)) claim_lane(results);
  }

  // The next block does not follow the last.
  void start_afresh() {
    drain();
    stages_.abandon_segment();
  }

  // Waits for a block from a source that fills the ring. Null at its end.
  Block* next_block() {
    while (!control_.aborted() && !ring_.finished()) {
      if (Block* block = ring_.take()) return held_.emplace_back(block);
      stages_.idle() ? ring_.wait(std::chrono::milliseconds(100)) : retire_oldest();
    }
    return nullptr;
  }

  void release(Block& block) {
    std::erase(held_, &block);
    ring_.release(block);
  }

  void release_all() {
    while (!held_.empty()) release(*held_.back());
  }

  void retire_oldest() {
    using namespace std::chrono_literals;
    for (Backoff backoff(plan_.run.wait); !stages_.oldest_is_done();) {
      if (backoff.waited() > 1ms) stages_.look_for_trouble();
      if (!backoff.poll_again()) std::this_thread::sleep_for(std::clamp<Duration>(backoff.waited() / 8, 20us, 1ms));
    }
    PartialResults* results = in_flight_.front();
    in_flight_.pop_front();
    const Lane& lane = stages_.open_oldest();
    for (size_t index = 0; results != nullptr && index < plan_.stages.size(); ++index) {
      const PlannedStage& stage = plan_.stages[index];
      in_stage(stage, [&] {
        results->stages[stage.number].add(lane.stages[index]);
        if (stage.span_search != nullptr) search_spans(index, lane.stages[index], results->stages[stage.number]);
      });
    }
    stages_.close_oldest();
    note_progress();
    if (lane.block != nullptr) release(*lane.block);
  }

  // Completes all the results. Returns the work since begin().
  WorkDone finish() {
    drain();
    if (latest_ != nullptr) take_counts(std::exchange(latest_, nullptr));
    is_busy_ = false;
    work_.time = Clock::now() - began_;
    return std::exchange(work_, {});
  }

  // Between finish() and begin().
  void adopt(size_t index, const PlannedStage& replacement) {
    stages_.adopt(index, replacement);
    has_overlap_ = true;  // a figure may have changed that is no count
  }

 private:
  // A kernel on the CPU shows no progress until it is done, but it does use a core.
  void report_progress(MpiTransport& transport, const std::stop_token& stop) {
    constexpr std::clock_t kBusyTicks = CLOCKS_PER_SEC * kProgressPeriod.count() / std::nano::den / 4;
    const auto progress = [&] { return static_cast<double>(steps_) + stages_.frames_searched().value_or(0); };
    while (!stop.stop_requested()) {
      const std::clock_t earlier_ticks = std::clock();
      const double earlier = progress();
      std::this_thread::sleep_for(kProgressPeriod);
      if (transport.for_worker().holds(Subject::end_job)) control_.abort(Outcome::done, "");
      const bool is_moving = progress() != earlier || std::clock() - earlier_ticks > kBusyTicks;
      if (is_busy_) transport.send(kCollectorRank, is_moving ? Subject::moving : Subject::stalled);
    }
  }

  void claim_lane(PartialResults* results) {
    if (results != nullptr && has_overlap_) take_counts(nullptr);
    has_overlap_ = results == nullptr;
    while (!stages_.has_free_lane()) retire_oldest();
    if (results != nullptr) (latest_ = results)->stages.resize(plan_.catalog.size());
    in_flight_.push_back(results);
  }

  void search_spans(size_t index, const KernelResults& lane, StageResults& results) {
    const Clock::time_point start = Clock::now();
    Stepper& stepper = *stages_.stepper_of(index);
    SpanRecorder recorder(stepper, plan_.catalog[plan_.stages[index].number].fields.size(), results);
    for (const WindowResults& found : lane.windows) stepper.search(found.window, recorder);
    if (results.time) *results.time += Clock::now() - start;
  }

  void drain() {
    while (!stages_.idle()) retire_oldest();
  }

  // Adds to the results, if there are any, what was counted since the last call.
  void take_counts(PartialResults* results) {
    drain();
    const u64 nans = stages_.read_nan_count();
    if (results != nullptr) results->nans += nans - nans_;
    nans_ = nans;
    for (size_t index = 0; index < plan_.stages.size(); ++index) {
      const PlannedStage& stage = plan_.stages[index];
      StageCounts now{stages_.read_tallies(index)};
      if (stage.span_search != nullptr) now = {now.tallies, stage.stage->figures(now.tallies), stage.stage->flags()};
      if (results != nullptr) results->stages[stage.number].counts.add(now.since(counts_[index]));
      counts_[index] = std::move(now);
    }
  }

  const Plan& plan_;
  Control control_{[](const std::string& /*warning*/) {}};  // the collector gives warnings, from the incidents
  Ring ring_;
  std::vector<Block*> held_;  // from next_block()
  SpanNotes notes_;
  ParallelStages stages_;
  std::deque<PartialResults*> in_flight_;
  PartialResults* latest_ = nullptr;
  bool has_overlap_ = true;  // since the counts were taken
  std::vector<StageCounts> counts_;
  u64 nans_ = 0;
  WorkDone work_;
  Clock::time_point began_;
  std::atomic<u64> steps_ = 0;
  std::atomic<bool> is_busy_ = false;
  std::jthread reporter_;
};

}  // namespace sluice::farm
