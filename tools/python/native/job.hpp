// A run on a thread of its own, from reading the pipeline to the report. It knows nothing of the interpreter.
#pragma once

#include <future>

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
    const std::shared_ptr<Run> running = run();
    return running ? running->report().to_json() : last_report_;
  }

  // Returns the change as JSON, once it holds.
  std::string change(const std::vector<std::string>& settings) {
    const std::shared_ptr<Run> running = run();
    if (!running) throw InputError("the run has ended");
    return running->set(settings, [&](Value& document) { apply_settings(document, settings); }).to_json();
  }

  // May be called at any time.
  void stop() {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
    if (run_) run_->stop();
  }

 private:
  void execute(bool is_pushed) {
    std::shared_ptr<Run> made;
    std::vector<std::unique_ptr<Service>> services;
    try {
      plan_ = request_.plan(is_pushed ? std::make_unique<PushSource>(slot_) : nullptr);
      const bool never_waits = request_.array && !request_.array->gpu && !request_.publishes;
      made = std::make_shared<Run>(plan_, RunHooks{.warn = log_warning, .note = log_note, .never_waits = never_waits});
      services = start_services(*made);
    } catch (const std::exception&) {
      return start_.set_exception(std::current_exception());
    }
    {
      const std::scoped_lock lock(mutex_);
      run_ = made;
      if (is_stopped_) run_->stop();
    }
    start_.set_value();
    std::string report = made->execute().to_json();
    slot_.close();
    candidates().close();
    services.clear();
    const std::scoped_lock lock(mutex_);
    last_report_ = std::move(report);
    run_.reset();
  }

  [[nodiscard]] std::shared_ptr<Run> run() const {
    const std::scoped_lock lock(mutex_);
    return run_;
  }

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
