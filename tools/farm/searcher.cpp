#include "sluice/tools/farm/searcher.hpp"

#include <thread>
#include <utility>

namespace sluice::farm {
namespace {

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

}  // namespace

Searcher::Searcher(const Plan& plan, Control& control, std::function<void(Block&)> release)
    : plan_(plan), release_(std::move(release)), stages_(plan, notes_, control), counts_(plan.stages.size()) {}

void Searcher::claim_lane(PartialResults* results) {
  if (results != nullptr && has_overlap_) take_counts(nullptr);
  has_overlap_ = results == nullptr;
  while (!stages_.has_free_lane()) retire_oldest();
  if (results != nullptr) (latest_ = results)->stages.resize(plan_.catalog.size());
  in_flight_.push_back(results);
}

void Searcher::search(Block& block, PartialResults* results) {
  claim_lane(results);
  (results != nullptr ? effort_.frames : effort_.overlap_frames) += block.frames;
  stages_.launch(block);
}

void Searcher::mask(u64 frames, PartialResults* results) {
  while (frames != 0) {
    claim_lane(results);
    frames -= stages_.launch_masked(frames);
  }
}

void Searcher::interrupt(const Break& cause, PartialResults* results) {
  for (bool drained = false; !drained; drained = stages_.launch(cause)) claim_lane(results);
}

void Searcher::start_afresh() {
  drain();
  stages_.abandon_segment();
}

void Searcher::retire_oldest() {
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
  lanes_retired_ += 1;
  if (lane.block != nullptr) release_(*lane.block);
}

void Searcher::search_spans(size_t index, const KernelResults& lane, StageResults& results) {
  const Clock::time_point start = Clock::now();
  Stepper& stepper = *stages_.stepper_of(index);
  SpanRecorder recorder(stepper, plan_.catalog[plan_.stages[index].number].fields.size(), results);
  for (const WindowResults& found : lane.windows) stepper.search(found.window, recorder);
  if (results.time) *results.time += Clock::now() - start;
}

void Searcher::drain() {
  while (!idle()) retire_oldest();
}

void Searcher::take_counts(PartialResults* results) {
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

Effort Searcher::finish() {
  drain();
  if (latest_ != nullptr) take_counts(std::exchange(latest_, nullptr));
  return std::exchange(effort_, {});
}

void Searcher::adopt(size_t index, const PlannedStage& replacement) {
  stages_.adopt(index, replacement);
  has_overlap_ = true;  // a figure may have changed that is no count
}

double Searcher::progress() const {
  auto progress = static_cast<double>(lanes_retired_.get());
  for (size_t index = 0; index < plan_.stages.size(); ++index) {
    if (const Stepper* stepper = stages_.stepper_of(index)) progress += stepper->frames_searched();
  }
  return progress;
}

}  // namespace sluice::farm
