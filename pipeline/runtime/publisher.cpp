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

void Publisher::publish() {
  if (!std::ranges::is_sorted(pending_.candidates, {}, &Candidate::output_order)) {
    std::ranges::sort(pending_.candidates, {}, &Candidate::output_order);
  }
  published_ += pending_.candidates.size();
  for_working_sinks([&](Sink& sink) { sink.write(pending_); });
  pending_.clear();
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
      collect(batch);
      batch.clear();
      outbox_.release(batch);
      if (pending_.decided_before) publish();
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
