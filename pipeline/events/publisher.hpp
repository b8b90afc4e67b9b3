// The publishing thread, between the outbox and the sinks.
#pragma once

#include <deque>

#include "sluice/pipeline/events/annotated_fields.hpp"
#include "sluice/pipeline/events/outbox.hpp"
#include "sluice/pipeline/latency.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/sink.hpp"
#include "sluice/pipeline/system/counter.hpp"
#include "sluice/pipeline/system/guarded.hpp"
#include "sluice/pipeline/system/waiting.hpp"

namespace sluice {

// Puts candidates in output order and gives them to the sinks. A sink that fails stops the run, but the others
// still get everything that was decided.
class Publisher {
 public:
  Publisher(const Plan& plan, Outbox& outbox, Control& control);

  // How the sinks are to read what they are given.
  [[nodiscard]] const Catalog& catalog() const { return annotated_ ? annotated_->catalog() : plan_.catalog; }

  // The watcher gets each batch after the sinks.
  void watch(std::function<void(const CandidateBatch&)> watcher) { watchers_.push_back(std::move(watcher)); }
  // `save` gets the executor's state followed by the publisher's own, and then any notes on spans.
  void save_checkpoints(std::function<void(std::string_view)> save) { save_ = std::move(save); }
  void keep(Archive& state);
  void begin();
  // Publishes until the outbox is closed and empty.
  void run(Wait wait);
  // Only the batches that wait now, so that a flood cannot keep the sinks from their heartbeats.
  void deliver_waiting();

  // See Run::age_of.
  [[nodiscard]] std::optional<Duration> age_of(const Candidate& candidate) const;

  // Any thread may call these.
  [[nodiscard]] LatencySummary ages() const { return ages_.summary(); }
  [[nodiscard]] u64 published() const { return published_.get(); }
  [[nodiscard]] std::vector<SinkReport> sink_reports() const { return *reports_.read(); }
  // The index of the sink that has taken the most time.
  [[nodiscard]] size_t slowest_sink() const;
  [[nodiscard]] bool holds_run_up() const { return outbox_.is_stalled(); }

 private:
  struct Destination {
    Sink* sink;
    bool failed = false;
    Counter nanoseconds{};
  };

  // A sorted batch of a block that is not yet decided.
  struct Held {
    CandidateBatch batch;
    i64 taken = 0;  // of its first candidates, by batches that go before it
  };

  template <class Call>
  void for_working_sinks(const Call& call);
  void hold(CandidateBatch& batch);
  void take_strays(Held& from, CandidateBatch& batch);
  void publish_held();
  void publish(CandidateBatch& batch);
  void record_ages(const CandidateBatch& batch);
  void deliver(OutboxBatch& taken);
  void save_checkpoint(std::string executor_state, std::string_view notes);
  void wait_for_batches(Wait wait);
  void gather_reports();

  const Plan& plan_;
  std::optional<AnnotatedFields> annotated_;
  std::deque<Destination> destinations_;
  std::vector<std::function<void(const CandidateBatch&)>> watchers_;
  std::function<void(std::string_view)> save_;
  std::string base_;  // of the latest checkpoint, if notes may follow it
  Outbox& outbox_;
  Control& control_;
  std::vector<Held> held_;
  size_t holding_ = 0;                // the others are empty
  std::vector<Candidate> misplaced_;  // while a batch is sorted
  Counter published_;
  ArrivalHistory arrivals_;
  Clock::time_point published_at_;
  LatencyMeter ages_{"candidates", {}};
  std::atomic<size_t> busy_sink_ = 0;
  Guarded<std::vector<SinkReport>> reports_;
  Clock::time_point reported_at_;
};

}  // namespace sluice
