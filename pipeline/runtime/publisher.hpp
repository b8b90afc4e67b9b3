#pragma once

#include "sluice/pipeline/runtime/counter.hpp"
#include "sluice/pipeline/runtime/outbox.hpp"
#include "sluice/pipeline/runtime/waiting.hpp"
#include "sluice/pipeline/sink.hpp"

namespace sluice {

// Puts candidates in output order and gives them to the sinks. A sink that fails stops the run, but the others
// still get everything that was decided.
class Publisher {
 public:
  Publisher(std::span<const std::unique_ptr<Sink>> sinks, Outbox& outbox, Control& control);

  void begin();
  // Until the outbox is closed and empty.
  void run(Wait wait);

  [[nodiscard]] u64 published() const { return published_.get(); }
  [[nodiscard]] std::vector<SinkReport> sink_reports() const;

 private:
  struct Destination {
    Sink* sink;
    bool failed = false;
  };

  template <class Call>
  void for_working_sinks(const Call& call);
  void collect(const CandidateBatch& batch);
  void publish(CandidateBatch& batch);
  void wait_for_batches(Wait wait);

  std::vector<Destination> destinations_;
  Outbox& outbox_;
  Control& control_;
  CandidateBatch pending_;
  Counter published_;
};

}  // namespace sluice
