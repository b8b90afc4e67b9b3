#pragma once

#include <future>

#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/python/native/column_sink.hpp"
#include "sluice/tools/python/native/documents.hpp"
#include "sluice/tools/python/native/push_source.hpp"

namespace sluice::python {

// A run on a thread of its own, from reading the pipeline to the report. It knows nothing of the interpreter.
class Job : Immovable {
 public:
  struct Request {
    NamedPipeline pipeline;
    Overrides overrides;
    std::optional<Samples> array;
    bool is_pushed = false;
    bool publishes = false;  // the pipeline's own sinks, monitor and control are used too
  };

  explicit Job(Request request);
  // Stops it, and waits.
  ~Job();

  // A refusal is its exception. The rest are for after that.
  [[nodiscard]] const std::shared_future<void>& started() const { return started_; }
  [[nodiscard]] const std::future<void>& ended() const { return ended_; }

  [[nodiscard]] const StreamInfo& stream() const { return plan_.source_info.stream; }
  [[nodiscard]] Inlet& inlet() { return inlet_; }
  [[nodiscard]] ColumnSink& candidates() { return *candidates_; }

  [[nodiscard]] std::string report() const;
  // Returns the change as JSON, once it holds.
  std::string change(const std::vector<std::string>& settings);
  // At any time.
  void stop();

 private:
  [[nodiscard]] PipelineSpec read();
  void execute();
  [[nodiscard]] std::shared_ptr<Run> run() const;

  Request request_;
  Inlet inlet_;
  Plan plan_;
  ColumnSink* candidates_ = nullptr;
  mutable std::mutex mutex_;
  std::shared_ptr<Run> run_;  // only while it runs, for it holds the ring and the GPU's memory
  bool is_stopped_ = false;
  std::string last_report_;
  std::promise<void> start_;
  std::shared_future<void> started_ = start_.get_future();
  std::future<void> ended_;
};

}  // namespace sluice::python
