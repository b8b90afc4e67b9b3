#include "sluice/pipeline/runtime/publisher.hpp"

namespace sluice {

Publisher::Publisher(std::span<const std::unique_ptr<Sink>> sinks, Outbox& outbox, Control& control)
    : outbox_(outbox), control_(control) {
  for (const auto& sink : sinks) destinations_.push_back({sink.get()});
}

template <class Call>
void Publisher::for_working_sinks(const Call& call) {
  for (Destination& destination : destinations_) {
    try {
      if (!destination.failed) call(*destination.sink);
    } catch (const std::exception& error) {
      destination.failed = true;
      control_.abort(Outcome::failed, error.what());
    }
  }
}

void Publisher::begin() {
  for_working_sinks([](Sink& sink) { sink.begin(); });
}

void Publisher::collect(const CandidateBatch& batch) {
  for (Candidate candidate : batch.candidates) {
    candidate.first_field += pending_.fields.size();
    pending_.candidates.push_back(candidate);
  }
  pending_.fields.insert(pending_.fields.end(), batch.fields.begin(), batch.fields.end());
  pending_.decided_before = batch.decided_before;
}

void Publisher::publish(CandidateBatch& batch) {
  const auto in_order = [](const Candidate& a, const Candidate& b) { return a.output_order() < b.output_order(); };
  if (!std::ranges::is_sorted(batch.candidates, in_order)) std::ranges::sort(batch.candidates, in_order);
  published_ += batch.candidates.size();
  for_working_sinks([&](Sink& sink) { sink.write(batch); });
  batch.clear();
}

void Publisher::wait_for_batches(Wait wait) {
  constexpr Duration kIdlePeriod = std::chrono::milliseconds(100);
  // Polling for a while pays only where candidates come in floods, and then they are waiting already.
  Patience patience(never_sleeps(wait) ? wait : Wait::sleep);
  while (outbox_.waiting() == 0 && !outbox_.finished() && patience.waited() < kIdlePeriod) {
    if (!patience.poll_again()) outbox_.wait(kIdlePeriod);
  }
}

void Publisher::run(Wait wait) {
  for (bool last = false; !last;) {
    wait_for_batches(wait);
    last = outbox_.finished();
    const u64 decided_before = outbox_.decided_before();
    // Only those waiting now, so that a flood cannot keep the sinks from their heartbeats.
    for (size_t waiting = outbox_.waiting(); waiting > 0; --waiting) {
      CandidateBatch& batch = *outbox_.take();
      // Most blocks fill less than a batch, which then needs no copy.
      batch.decided_before&& pending_.candidates.empty() ? publish(batch) : collect(batch);
      batch.clear();
      outbox_.release(batch);
      if (pending_.decided_before) publish(pending_);
    }
    for_working_sinks([&](Sink& sink) { last ? sink.finish(decided_before) : sink.idle(decided_before); });
  }
}

std::vector<SinkReport> Publisher::sink_reports() const {
  std::vector<SinkReport> reports;
  for (const Destination& destination : destinations_) {
    SinkReport& report = reports.emplace_back(destination.sink->report());
    u64 accounted = report.delivered;
    for (const auto& [cause, count] : report.undelivered) accounted += count;
    if (destination.failed && accounted < published()) report.undelivered["sink_failed"] = published() - accounted;
  }
  return reports;
}

}  // namespace sluice
