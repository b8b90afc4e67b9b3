#include "sluice/pipeline/engine/executor.hpp"

#include <thread>
#include <utility>

#include "sluice/pipeline/engine/parallel_stages.hpp"
#include "sluice/pipeline/observations.hpp"

namespace sluice {
namespace {

constexpr Duration kShortestNap = std::chrono::microseconds(20);
constexpr Duration kLongestNap = std::chrono::milliseconds(1);
constexpr Duration kTroubleCheckPeriod = std::chrono::milliseconds(1);
constexpr Duration kLongestSleep = std::chrono::seconds(1);

bool works_at_breaks(const PlannedStage& stage) {
  return stage.reach.batch > 1 || stage.reach.accumulates || stage.reach.delay > 0 ||
         (stage.transform != nullptr && stage.reach.to_edges && stage.reach.lookahead > 0);
}

}  // namespace

Executor::Executor(const Plan& plan, Ring& ring, Outbox& outbox, Control& control,
                   std::unique_ptr<StageBackend> backend)
    : plan_(plan),
      ring_(ring),
      outbox_(outbox),
      control_(control),
      notes_(&outbox),
      backend_(backend ? std::move(backend) : std::make_unique<ParallelStages>(plan, notes_, control)),
      ordered_(plan, outbox, std::bind_front(&StageBackend::make_node, backend_.get())),
      change_queue_(ring),
      bottleneck_(plan.stages.size(), plan.slots),
      longest_masked_gap_(plan.longest_masked_gap()),
      works_at_breaks_(std::ranges::any_of(plan.stages, works_at_breaks)) {
  for (const PlannedStage& stage : plan.stages) meters_.emplace_back("stage '" + stage.label + "'", stage.budget);
  meters_.emplace_back("end to end", plan.budget);
  held_.reserve(plan.slots);
}

bool Executor::step() {
  const bool retires = backend_->oldest_is_done();
  if (retires) retire_oldest();
  const bool launches = !ending_ && backend_->has_free_lane() && launch_next();
  if (ending_ && backend_->idle() && !finished_) finish();
  return retires || launches;
}

void Executor::finish() {
  // The work at a gap is in the latency of the block that waits behind it. No block waits behind the end.
  if (plan_.run.timing && works_at_breaks_) check_budget(meters_.back(), Clock::now() - *draining_since_);
  notes_.pass_on();
  ordered_.warn_of_omissions();
  totals_ = backend_->totals();
  totals_.partly_searched += ordered_.frames_cut_short();
  finished_ = true;
}

bool Executor::launch_next() {
  if (next_ == nullptr && !draining_since_) {
    if (change_queue_.any()) return backend_->idle() && apply_change();
    if (wants_checkpoint() && Clock::now() >= checkpoint_due_) return backend_->idle() && make_checkpoint();
    if (holds_source_back()) return false;
    next_ = take_block();
  }
  if (next_ == nullptr) {
    if (!ring_.finished()) return false;
    // A run that was stopped resumes from here, and takes back what the end reported.
    if (wants_checkpoint()) return backend_->idle() && make_checkpoint();
    if (!draining_since_) draining_since_ = Clock::now();
    ending_ = backend_->launch(Break{});
  } else if (backend_->front().breaks_before(*next_)) {
    launch_gap();
  } else {
    next_serial_ = next_->serial + 1;
    unsaved_ = true;
    backend_->launch(*std::exchange(next_, nullptr));
  }
  return true;
}

// With nothing in flight, the change falls exactly between two source frames, for every stage.
bool Executor::apply_change() {
  const Change* made = change_queue_.apply([&](ChangeRequest& request) {
    Change& change = *request.change;
    const bool sets = change.kind == Change::Kind::set;
    change.frame = sets ? backend_->front().end : taken_end_;
    change.restarts = sets ? backend_->front().restarts : taken_restarts_;
    if (!sets) paused_ = change.kind == Change::Kind::pause;
    if (change.pointing) plan_.source_info.observations->point({change.restarts, change.frame}, *change.pointing);
    for (const auto& [index, replacement] : request.replacements) backend_->adopt(index, *replacement);
  });
  if (made == nullptr) return true;
  backend_->note(*made);
  for (FrameTap* tap : taps_) tap->note(*made);
  outbox_.announce(*made);
  return true;
}

void Executor::keep(Archive& state) {
  backend_->keep(state, ordered_);
  state(counts_.processed, counts_.gaps, counts_.masked);
  unsaved_ = false;
}

bool Executor::make_checkpoint() {
  Archive state;
  keep(state);
  std::string saved = state.take();
  checkpoint_due_ = Clock::now() + time_between_checkpoints(*checkpoint_period_, saved.size());
  std::string notes = notes_.rebase(saved.size());
  outbox_.pass_on_checkpoint(std::move(saved), std::move(notes));
  return true;
}

void Executor::make_checkpoints(Duration period) {
  checkpoint_period_ = period;
  notes_.save_every(period);
}

Position Executor::resume(Archive& state) {
  keep(state);
  unsaved_ = notes_.are_wanted();  // notes on spans can only follow a state that this run saved
  return {backend_->front().restarts, backend_->front().end};
}

void Executor::launch_gap() {
  const LaunchCursor front = backend_->front();
  if (front.can_mask_before(*next_, next_serial_, longest_masked_gap_)) {
    counts_.masked += backend_->launch_masked(next_->first - front.end);
  } else {
    backend_->launch(front.break_before(*next_));
  }
  if (!backend_->front().breaks_before(*next_)) counts_.gaps += 1;
}

Block* Executor::take_block() {
  while (Block* block = ring_.take()) {
    taken_end_ = block->first + block->frames;
    taken_restarts_ = block->restarts;
    if (Counter* dropped = reason_to_drop(*block)) {
      *dropped += block->frames;
      ring_.release(*block);
      if (change_queue_.any()) break;  // a flood must not put off `resume`
      continue;
    }
    counts_.taken_blocks += 1;
    // A file's frames are there whenever they are wanted, so they have not been waiting.
    if (!plan_.source_info.live) block->arrival = Clock::now();
    if (plan_.run.timing) outbox_.note({{block->restarts, block->first}, block->arrival});
    held_.push_back(block);
    return block;
  }
  return nullptr;
}

Counter* Executor::reason_to_drop(const Block& block) {
  if (control_.aborted()) return &counts_.abandoned;
  if (paused_ && plan_.source_info.live) return &counts_.paused;
  return should_shed(block) ? &counts_.shed : nullptr;
}

bool Executor::holds_source_back() const {
  return paused_ && !plan_.source_info.live && !control_.stopping();
}

// The newest data is never shed: only processing it can show that the pipeline is within budget again.
bool Executor::should_shed(const Block& block) const {
  if (!shedding_) return false;
  const std::optional<Duration>& limit = plan_.budget.limit;
  return ring_.waiting() > 0 || (block.behind && limit && Clock::now() - block.arrival > *limit);
}

void Executor::retire_oldest() {
  const u64 handed_over = outbox_.handed_over();
  const auto [block, is_lost] = backend_->retire(ordered_);
  if (plan_.run.timing && !is_lost && (block != nullptr || works_at_breaks_)) time_oldest(block);
  for (FrameTap* tap : taps_) tap->note_lane(ordered_);
  if (block == nullptr) return;
  for (FrameTap* tap : taps_) {
    tap->tap({*block, backend_->crew(), block->restarts, outbox_.handed_over(),
              outbox_.handed_over() != handed_over ? std::optional(outbox_.last_decision()) : std::nullopt, &ordered_});
  }
  (is_lost ? counts_.silent : counts_.processed) += block->frames;
  counts_.released_blocks += 1;
  held_.erase(held_.begin());
  ring_.release(*block);
}

void Executor::time_oldest(const Block* block) {
  const Clock::time_point now = Clock::now();
  const bool overloaded =
      bottleneck_.enter(ring_.times_full.get() + counts_.shed.get(),
                        block != nullptr ? block->arrival : Clock::time_point{}, now, outbox_.time_stalled());
  bool sheds = block != nullptr ? check_budget(meters_.back(), now - block->arrival) : shedding_;
  for (size_t stage = 0; stage < plan_.stages.size(); ++stage) {
    const std::optional<Duration> time = ordered_.time_of(stage);
    if (!time) continue;
    sheds = check_budget(meters_[stage], *time) || sheds;
    if (overloaded) bottleneck_.charge(stage, *time);
  }
  shedding_ = sheds && plan_.source_info.live;
}

// Returns whether to shed. Warnings are left to whoever watches the meters, off this thread.
bool Executor::check_budget(LatencyMeter& meter, Duration latency) {
  if (!meter.record(latency)) return false;
  if (meter.budget().on_miss == OnMiss::fail) control_.abort(Outcome::budget_broken, meter.describe_last_miss());
  return meter.budget().on_miss == OnMiss::shed;
}

void Executor::wait_for_work(Backoff& backoff) {
  const bool polls = backoff.poll_again();
  if (backend_->idle()) {
    if (!polls) holds_source_back() ? std::this_thread::sleep_for(kLongestNap) : ring_.wait(kLongestSleep);
    return;
  }
  const Duration waited = backoff.waited();
  if (waited > kTroubleCheckPeriod) backend_->look_for_trouble();
  if (polls) return;
  // Nothing wakes a thread when a GPU is done, short of CUDA's blocking waits, which cost as much as polling.
  // Naps that grow with the wait add at most an eighth to it.
  const Duration nap = std::clamp(waited / 8, kShortestNap, kLongestNap);
  backend_->has_free_lane() && !ring_.finished() ? ring_.wait(nap) : std::this_thread::sleep_for(nap);
}

void Executor::abandon_everything() {
  for (Block* block : held_) {
    for (FrameTap* tap : taps_) tap->tap_abandoned({*block, backend_->crew(), block->restarts});
    counts_.abandoned += block->frames;
    ring_.release(*block);
  }
  while (!ring_.finished()) {
    ring_.wait(kLongestSleep);
    take_block();
  }
}

void Executor::run() {
  try {
    for (Backoff backoff(plan_.run.wait); !finished_;) step() ? backoff.reset() : wait_for_work(backoff);
  } catch (const std::exception& error) {
    control_.abort(Outcome::failed, error.what());
    change_queue_.close();
    abandon_everything();
  }
  change_queue_.close();
  outbox_.close();
}

}  // namespace sluice
