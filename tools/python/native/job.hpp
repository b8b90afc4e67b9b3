// A run on a thread of its own, from reading the pipeline to the report. It knows nothing of the interpreter.
#pragma once

#include "sluice/pipeline/system/guarded.hpp"
#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/documents.hpp"
#include "sluice/tools/python/native/push_source.hpp"

namespace sluice::python {

class Job : Immovable {
 public:
  Job(Request request, bool is_pushed)
      : request_(std::move(request)), ended_(start_in_background([this, is_pushed] { execute(is_pushed); })) {}

  // Stops it, and waits.
  ~Job() {
    stop();
    ended_.wait();
  }

  // Ready once the run has started, or with the exception that refused it. The other accessors must wait for it.
  [[nodiscard]] const std::shared_future<void>& started() const { return started_; }
  [[nodiscard]] const std::future<void>& ended() const { return ended_; }

  [[nodiscard]] const StreamInfo& stream() const { return plan_.source_info.stream; }
  [[nodiscard]] PushSlot& slot() { return slot_; }
  [[nodiscard]] ColumnSink& candidates() { return candidates_of(plan_); }

  [[nodiscard]] std::string report() const {
    const State now = *state_.read();
    return now.run ? now.run->report().to_json() : now.last_report;
  }

  // Returns the change as JSON, once it holds.
  std::string change(const std::vector<std::string>& settings) {
    const std::shared_ptr<Run> running = state_.read()->run;
    if (!running) throw InputError("the run has ended");
    return running->set(settings, [&](Value& document) { apply_settings(document, settings); }).to_json();
  }

  // May be called at any time.
  void stop() {
    const auto state = state_.edit();
    state->is_stopped = true;
    if (state->run) state->run->stop();
  }

 private:
  struct State {
    std::shared_ptr<Run> run;  // only while it runs, for it holds the ring and the GPU's memory
    std::string last_report;
    bool is_stopped = false;
  };

  void execute(bool is_pushed) {
    std::shared_ptr<Run> made;
    std::vector<std::unique_ptr<Service>> services;
    try {
      plan_ = request_.plan(is_pushed ? std::make_unique<PushSource>(slot_) : nullptr);
      const bool never_waits = request_.array && !request_.array->gpu && !request_.publishes;
      made = Run::prepare(plan_, {.warn = log_warning, .note = log_note, .never_waits = never_waits});
      services = start_services(*made);
    } catch (const std::exception&) {
      return start_.set_exception(std::current_exception());
    }
    state_.edit()->run = made;
    if (state_.read()->is_stopped) made->stop();
    start_.set_value();
    std::string report = made->execute().to_json();
    slot_.close();
    candidates().close();
    services.clear();
    *state_.edit() = {.last_report = std::move(report)};
  }

  Request request_;
  PushSlot slot_;
  Plan plan_;
  Guarded<State> state_;
  std::promise<void> start_;
  std::shared_future<void> started_ = start_.get_future();
  std::future<void> ended_;
};

}  // namespace sluice::python
