#include "sluice/tools/python/native/job.hpp"

#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/common/service.hpp"
#include "sluice/tools/python/native/array_source.hpp"
#include "sluice/tools/python/native/background.hpp"

namespace sluice::python {

Job::Job(Request request) : request_(std::move(request)), ended_(start_in_background([this] { execute(); })) {}

Job::~Job() {
  stop();
  ended_.wait();
}

PipelineSpec Job::read() {
  Overrides overrides = request_.overrides;
  std::unique_ptr<Source> source;
  if (request_.array) source = std::make_unique<ArraySource>(*request_.array);
  if (request_.is_pushed) source = std::make_unique<PushSource>(slot_);
  if (source) overrides.inputs = {""};
  if (!request_.publishes) overrides.output = "-";

  Draft draft = request_.pipeline.draft(overrides);
  if (source) forget_file(draft.document, request_.is_pushed);
  erase_from_section(draft.document, "sinks", [](const Value& sink) { return sink.origin.name == "--output"; });
  erase_from_section(draft.document, "run", [&](const Value& key) {
    return !request_.publishes && key.origin.is_file() && is_service_key(key.key);
  });
  PipelineSpec spec = read_draft(std::move(draft), {}, std::move(source));
  auto sink = std::make_unique<ColumnSink>();
  candidates_ = sink.get();
  spec.sinks.push_back({.type = "python", .component = std::move(sink)});
  return spec;
}

void Job::execute() {
  std::shared_ptr<Run> made;
  std::vector<std::unique_ptr<Service>> services;
  try {
    plan_ = plan_run(read(), request_.overrides);
    made = std::make_shared<Run>(plan_, RunHooks{.warn = log_warning, .note = log_note});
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
  candidates_->close();
  services.clear();
  const std::scoped_lock lock(mutex_);
  last_report_ = std::move(report);
  run_.reset();
}

std::shared_ptr<Run> Job::run() const {
  const std::scoped_lock lock(mutex_);
  return run_;
}

std::string Job::report() const {
  const std::shared_ptr<Run> running = run();
  return running ? running->report().to_json() : last_report_;
}

std::string Job::change(const std::vector<std::string>& settings) {
  const std::shared_ptr<Run> running = run();
  if (!running) throw InputError("the run has ended");
  return running->set(settings, [&](Value& document) { apply_settings(document, settings); }).to_json();
}

void Job::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  if (run_) run_->stop();
}

}  // namespace sluice::python
