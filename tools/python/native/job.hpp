// A run on a thread of its own, from reading the pipeline to the report. It knows nothing of the interpreter.
#pragma once

#include <future>

#include "sluice/tools/python/native/documents.hpp"
#include "sluice/tools/python/native/push_source.hpp"

namespace sluice::python {

class Job : Immovable {
 public:
  Job(Request request, bool is_pushed);
  // Stops it, and waits.
  ~Job();

  // Ready once the run has started, or with the exception that refused it. The other accessors must wait for it.
  [[nodiscard]] const std::shared_future<void>& started() const { return started_; }
  [[nodiscard]] const std::future<void>& ended() const { return ended_; }

  [[nodiscard]] const StreamInfo& stream() const { return plan_.source_info.stream; }
  [[nodiscard]] PushSlot& slot() { return slot_; }
  [[nodiscard]] ColumnSink& candidates() { return candidates_of(plan_); }

  [[nodiscard]] std::string report() const;
  // Returns the change as JSON, once it holds.
  std::string change(const std::vector<std::string>& settings);
  // May be called at any time.
  void stop();

 private:
  void execute(bool is_pushed);
  [[nodiscard]] std::shared_ptr<Run> run() const;

  Request request_;
  PushSlot slot_;
  Plan plan_;
  mutable std::mutex mutex_;
  std::shared_ptr<Run> run_;  // only while it runs, for it holds the ring and the GPU's memory
  bool is_stopped_ = false;
  std::string last_report_;
  std::promise<void> start_;
  std::shared_future<void> started_ = start_.get_future();
  std::future<void> ended_;
};

}  // namespace sluice::python
