#include "sluice/pipeline/control.hpp"

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

void Control::record(Outcome outcome, const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (outcome_ == Outcome::done) {
    outcome_ = outcome;
    cause_ = cause;
  }
}

void Control::abort(Outcome outcome, const std::string& cause) {
  record(outcome, cause);
  aborted_ = true;
  stopping_ = true;  // last, as in request_stop()
}

void Control::fail_with_current_exception() {
  try {
    throw;
  } catch (const InputError& error) {
    record(Outcome::bad_input, error.what());
    stopping_ = true;
  } catch (const std::bad_alloc&) {
    abort(Outcome::failed, "out of memory");
  } catch (const std::exception& error) {
    abort(Outcome::failed, error.what());
  }
}

void Control::say(const Warn& speaker, const std::string& message) {
  const std::scoped_lock lock(mutex_);
  speaker(message);
}

Outcome Control::outcome() const {
  const std::scoped_lock lock(mutex_);
  return outcome_;
}

std::string Control::cause() const {
  const std::scoped_lock lock(mutex_);
  return cause_;
}

}  // namespace sluice
