#include "sluice/pipeline/events/publisher.hpp"

#include <utility>
#include "sluice/pipeline/archive.hpp"

namespace sluice {
namespace {

constexpr Duration kReportPeriod = std::chrono::milliseconds(200);

// Candidates come nearly in order. Each pair that is not is set aside, and only those are sorted and merged back.
void sort_for_output(std::vector<Candidate>& candidates, std::vector<Candidate>& aside) {
  const auto precedes = [](const Candidate& a, const Candidate& b) { return a.output_order() < b.output_order(); };
  auto kept = std::ranges::is_sorted_until(candidates, precedes);
  for (auto next = kept; next != candidates.end(); ++next) {
    if (kept == candidates.begin() || !precedes(*next, kept[-1])) {
      *kept++ = *next;
    } else {
      aside.insert(aside.end(), {*--kept, *next});
    }
  }
  std::ranges::sort(aside, precedes);
  for (auto to = candidates.end(); !aside.empty(); aside.pop_back()) {
    while (kept != candidates.begin() && precedes(aside.back(), kept[-1])) *--to = *--kept;
    *--to = aside.back();
  }
}

}  // namespace

Publisher::Publisher(const Plan& plan, Outbox& outbox, Control& control)
    : plan_(plan), outbox_(outbox), control_(control) {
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

void Publisher::collect(const CandidateBatch& batch) {
  for (Candidate candidate : batch.candidates) {
    candidate.first_field += pending_.fields.size();
    pending_.candidates.push_back(candidate);
  }
  pending_.fields.insert(pending_.fields.end(), batch.fields.begin(), batch.fields.end());
  pending_.decided_before = batch.decided_before;
  pending_.restarts = batch.restarts;
}

void Publisher::publish(CandidateBatch& batch) {
  sort_for_output(batch.candidates, misplaced_);
  published_ += batch.candidates.size();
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
  for (const Candidate& candidate : batch.candidates) {
    const Duration own = *age_of(candidate);
    if (own != age && alike != 0) ages_.record(age, std::exchange(alike, 0));
    age = own;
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
  } else if (taken.decided_before && pending_.candidates.empty()) {
    publish(taken);  // most blocks fill less than a batch, which then needs no copy
  } else {
    collect(taken);
  }
  taken.clear();
  outbox_.release(taken);
  if (pending_.decided_before) publish(pending_);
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
  const std::scoped_lock lock(reports_mutex_);
  reports_.swap(reports);
}

std::vector<SinkReport> Publisher::sink_reports() const {
  const std::scoped_lock lock(reports_mutex_);
  return reports_;
}

size_t Publisher::slowest_sink() const {
  if (holds_run_up()) return busy_sink_.load(std::memory_order_relaxed);
  const auto time_of = [](const Destination& destination) { return destination.nanoseconds.get(); };
  return std::ranges::max_element(destinations_, {}, time_of) - destinations_.begin();
}

}  // namespace sluice
