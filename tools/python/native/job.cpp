#include "sluice/tools/python/native/job.hpp"

#include "sluice/tools/python/native/background.hpp"

namespace sluice::python {

Job::Job(Request request, bool is_pushed)
    : request_(std::move(request)), ended_(start_in_background([this, is_pushed] { execute(is_pushed); })) {}

Job::~Job() {
  stop();
  ended_.wait();
}

void Job::execute(bool is_pushed) {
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
