#include "sluice/pipeline/events/publisher.hpp"

#include <utility>
#include "sluice/pipeline/archive.hpp"

namespace sluice {
namespace {

constexpr Duration kReportPeriod = std::chrono::milliseconds(200);

constexpr auto kPrecedes = [](const Candidate& a, const Candidate& b) { return a.output_order() < b.output_order(); };

// Both are in order, and `candidates` ends in room for those set aside.
void merge_back(std::vector<Candidate>& candidates, std::vector<Candidate>& aside) {
  auto kept = candidates.end() - std::ssize(aside);
  for (auto to = candidates.end(); !aside.empty(); aside.pop_back()) {
    while (kept != candidates.begin() && kPrecedes(aside.back(), kept[-1])) *--to = *--kept;
    *--to = aside.back();
  }
}

// Candidates come nearly in order. Each pair that is not is set aside, and only those are sorted and merged back.
void sort_for_output(std::vector<Candidate>& candidates, std::vector<Candidate>& aside) {
  auto kept = std::ranges::is_sorted_until(candidates, kPrecedes);
  for (auto next = kept; next != candidates.end(); ++next) {
    if (kept == candidates.begin() || !kPrecedes(*next, kept[-1])) {
      *kept++ = *next;
    } else {
      aside.insert(aside.end(), {*--kept, *next});
    }
  }
  std::ranges::sort(aside, kPrecedes);
  merge_back(candidates, aside);
}

}  // namespace

Publisher::Publisher(const Plan& plan, Outbox& outbox, Control& control)
    : plan_(plan), outbox_(outbox), control_(control) {
  if (plan.run.annotate) annotated_.emplace(plan.catalog);
  for (const auto& sink : plan.sinks) destinations_.emplace_back().sink = sink.get();
}

template <class Call>
void Publisher::for_working_sinks(const Call& call) {
  const bool compares = destinations_.size() > 1;
  for (size_t index = 0; Destination & destination : destinations_) {
    if (compares) busy_sink_.store(index++, std::memory_order_relaxed);
    const Clock::time_point start = compares ? Clock::now() : Clock::time_point{};
    try {
      if (!destination.failed) call(*destination.sink);
    } catch (const std::exception& error) {
      destination.failed = true;
      control_.abort(Outcome::failed, error.what());
    }
    if (compares) destination.nanoseconds += (Clock::now() - start).count();
  }
}

void Publisher::begin() {
  gather_reports();
  for_working_sinks([](Sink& sink) { sink.begin(); });
}

// The outbox gets an empty batch in exchange, so nothing is copied.
void Publisher::hold(CandidateBatch& batch) {
  if (holding_ == held_.size()) held_.emplace_back();
  CandidateBatch& empty = held_[holding_++].batch;
  Outbox::make_room_in(empty);
  std::swap(empty, batch);
}

// Sets aside those of a held batch's candidates that belong before the last of `batch`, which gets their fields.
void Publisher::take_strays(Held& from, CandidateBatch& batch) {
  for (; kPrecedes(from.batch.candidates[from.taken], batch.candidates.back()); ++from.taken) {
    Candidate& stray = misplaced_.emplace_back(from.batch.candidates[from.taken]);
    const Number* fields = from.batch.fields.data() + std::exchange(stray.first_field, batch.fields.size());
    batch.fields.insert(batch.fields.end(), fields, fields + plan_.catalog[stray.stage].fields.size());
  }
}

// The batch that ends first goes first, with the strays of the others. One stage's batches have few or none.
void Publisher::publish_held() {
  const std::span<Held> held = std::span(held_).first(std::exchange(holding_, 0));
  const std::optional<u64> decided_before = std::exchange(held.back().batch.decided_before, std::nullopt);
  const u64 restarts = held.back().batch.restarts;
  std::ranges::sort(held, {}, [](const Held& one) { return one.batch.candidates.back().output_order(); });
  held.back().batch.decided_before = decided_before;
  std::vector<Candidate> aside;
  for (size_t place = 0; place < held.size(); ++place) {
    auto& [batch, taken] = held[place];
    for (Held& later : held.subspan(place + 1)) take_strays(later, batch);
    sort_for_output(misplaced_, aside);
    batch.candidates.erase(batch.candidates.begin(), batch.candidates.begin() + std::exchange(taken, 0));
    batch.candidates.resize(batch.candidates.size() + misplaced_.size());
    merge_back(batch.candidates, misplaced_);
    batch.restarts = restarts;
    publish(batch);
  }
}

void Publisher::publish(CandidateBatch& batch) {
  published_ += batch.candidates.size();
  if (annotated_) annotated_->add_to(batch);
  for_working_sinks([&](Sink& sink) { sink.write(batch); });
  if (plan_.run.timing) record_ages(batch);
  for (const auto& watcher : watchers_) watcher(batch);
  batch.clear();
}

std::optional<Duration> Publisher::age_of(const Candidate& candidate) const {
  if (!plan_.run.timing) return std::nullopt;
  const u64 source_frame = saturating_mul(candidate.frame, plan_.catalog[candidate.stage].stride);
  return published_at_ - arrivals_.time_of({candidate.restarts, source_frame});
}

// Neighbours mostly have one age, and are counted together, since finding a bin costs a logarithm.
void Publisher::record_ages(const CandidateBatch& batch) {
  published_at_ = Clock::now();
  outbox_.take_arrivals(arrivals_);
  Duration age{};
  u64 alike = 0;
  const auto origin_of = [](const Candidate& found) { return std::tie(found.frame, found.stage, found.restarts); };
  for (const Candidate* previous = nullptr; const Candidate& candidate : batch.candidates) {
    const Duration own = previous != nullptr && origin_of(*previous) == origin_of(candidate) ? age : *age_of(candidate);
    if (own != age && alike != 0) ages_.record(age, std::exchange(alike, 0));
    age = own;
    previous = &candidate;
    ++alike;
  }
  if (alike != 0) ages_.record(age, alike);
}

void Publisher::keep(Archive& state) {
  state(published_);
  for (const Destination& destination : destinations_) state(*destination.sink);
}

void Publisher::save_checkpoint(std::string executor_state, std::string_view notes) {
  if (control_.aborted()) return;  // a sink may have missed candidates
  try {
    if (!executor_state.empty()) {
      Archive state;
      keep(state);
      base_ = std::move(executor_state += state.take());
    }
    save_(notes.empty() ? std::exchange(base_, {}) : std::string(base_).append(notes));
  } catch (const std::exception& error) {
    control_.abort(Outcome::failed, error.what());
  }
}

void Publisher::deliver(OutboxBatch& taken) {
  if (const Change* change = std::exchange(taken.change, nullptr)) {
    for_working_sinks([&](Sink& sink) { sink.announce(*change); });
  } else if (!taken.checkpoint.empty() || !taken.notes.empty()) {
    save_checkpoint(std::exchange(taken.checkpoint, {}), std::exchange(taken.notes, {}));
  } else if (!taken.candidates.empty()) {
    sort_for_output(taken.candidates, misplaced_);
    const bool is_whole_block = taken.decided_before && holding_ == 0;  // as it mostly is
    is_whole_block ? publish(taken) : hold(taken);
  }
  taken.clear();
  outbox_.release(taken);
  if (holding_ != 0 && held_[holding_ - 1].batch.decided_before) publish_held();
}

void Publisher::wait_for_batches(Wait wait) {
  constexpr Duration kIdlePeriod = std::chrono::milliseconds(100);
  // Polling for a while pays only where candidates come in floods, and then they are waiting already.
  Backoff backoff(never_sleeps(wait) ? wait : Wait::sleep);
  while (outbox_.waiting() == 0 && !outbox_.finished() && backoff.waited() < kIdlePeriod) {
    if (outbox_.is_filling_with_arrivals()) outbox_.take_arrivals(arrivals_);
    if (!backoff.poll_again()) outbox_.wait(kIdlePeriod);
  }
}

void Publisher::deliver_waiting() {
  for (size_t waiting = outbox_.waiting(); waiting > 0; --waiting) deliver(*outbox_.take());
}

void Publisher::run(Wait wait) {
  for (bool last = false; !last;) {
    wait_for_batches(wait);
    last = outbox_.finished();
    const u64 decided_before = outbox_.decided_before();
    deliver_waiting();
    for_working_sinks([&](Sink& sink) { last ? sink.finish(decided_before) : sink.idle(decided_before); });
    if (last || Clock::now() - reported_at_ > kReportPeriod) gather_reports();
  }
}

void Publisher::gather_reports() {
  std::vector<SinkReport> reports;
  for (const Destination& destination : destinations_) {
    SinkReport& report = reports.emplace_back(destination.sink->report());
    u64 accounted = report.delivered;
    for (const auto& [cause, count] : report.undelivered) accounted += count;
    if (destination.failed && accounted < published()) report.undelivered["sink_failed"] = published() - accounted;
  }
  reported_at_ = Clock::now();
  reports_.edit()->swap(reports);
}

size_t Publisher::slowest_sink() const {
  if (holds_run_up()) return busy_sink_.load(std::memory_order_relaxed);
  const auto time_of = [](const Destination& destination) { return destination.nanoseconds.get(); };
  return std::ranges::max_element(destinations_, {}, time_of) - destinations_.begin();
}

}  // namespace sluice
