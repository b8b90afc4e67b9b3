// The state that a run's threads share: whether to stop, and how the run ended.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

enum class Outcome : std::uint8_t { done, failed, bad_input, budget_broken };

constexpr auto enum_names(Outcome /*tag*/) {
  return std::array<std::string_view, 4>{"done", "failed", "bad_input", "budget_broken"};
}

// How a run's threads stop one another and speak to the user.
class Control {
 public:
  using Warn = std::function<void(const std::string&)>;

  explicit Control(Warn warn, bool is_live = false, bool reads_pipe = false)
      : warn_(std::move(warn)), is_live_(is_live), reads_pipe_(reads_pipe) {}

  // Whether the source's frames come on their own schedule. If they do not, nothing is gained by losing any output.
  [[nodiscard]] bool is_live() const { return is_live_; }
  // Whether another run could give the same results, so that these may be replaced.
  [[nodiscard]] bool can_be_repeated() const { return !is_live_ && !reads_pipe_; }

  // The source stops, and everything it has offered is still processed, except by a long search of a source that
  // is not live.
  void request_stop() {
    stop_requested_ = true;  // first, or a search could take the source's early end for the real one
    stopping_ = true;
  }
  // After bad input the run is stopping too, but nobody has asked for it.
  [[nodiscard]] bool stop_requested() const { return stop_requested_; }
  [[nodiscard]] bool stopping() const { return stopping_; }

  // The source stops, and waiting blocks are dropped. The first cause is kept.
  void abort(Outcome outcome, const std::string& cause) {
    record(outcome, cause);
    aborted_ = true;
    stopping_ = true;  // last, as in request_stop()
  }

  [[nodiscard]] bool aborted() const { return aborted_; }

  // The run goes on to its end, and then counts as failed. The first cause is kept.
  void fail_at_end(const std::string& cause) { record(Outcome::failed, cause); }

  // Keeps the exception being handled as the cause. After bad input, what was read before it is still processed.
  void fail_with_current_exception() {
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

  void warn(const std::string& message) { say(warn_, message); }

  // One speaker at a time.
  void say(const Warn& speaker, const std::string& message) {
    const std::scoped_lock lock(mutex_);
    speaker(message);
  }

  [[nodiscard]] Outcome outcome() const {
    const std::scoped_lock lock(mutex_);
    return outcome_;
  }

  [[nodiscard]] std::string cause() const {
    const std::scoped_lock lock(mutex_);
    return cause_;
  }

 private:
  void record(Outcome outcome, const std::string& cause) {
    const std::scoped_lock lock(mutex_);
    if (outcome_ == Outcome::done) {
      outcome_ = outcome;
      cause_ = cause;
    }
  }

  Warn warn_;
  bool is_live_;
  bool reads_pipe_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> stop_requested_ = false;
  std::atomic<bool> aborted_ = false;
  mutable std::mutex mutex_;
  Outcome outcome_ = Outcome::done;
  std::string cause_;
};

}  // namespace sluice
