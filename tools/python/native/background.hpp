// Long work beside an interpreter: it runs on threads that never take the GIL, while the caller watches for Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <functional>
#include <future>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice::python {

namespace nb = nanobind;

// The calling thread, and those that it starts, then take no signals. So no system call of theirs is interrupted.
void block_signals();

auto start_in_background(auto work) {
  return std::async(std::launch::async, [work] {
    block_signals();
    return work();
  });
}

// A daemon thread that is still in here when the interpreter exits never comes back.
void without_gil(const std::function<void()>& work);

// A timeout as Python gives it.
Duration duration_of(std::optional<double> seconds);

// Calls `wait` without the GIL, with a short time to wait for, until it returns true or `longest` has passed. Between
// calls it hands Python the notes and warnings so far. Throws what a signal's handler raises.
bool await(const std::function<bool(Duration)>& wait, Duration longest = Duration::max());

inline auto readiness_of(const auto& future) {
  return [&future](Duration timeout) { return future.wait_for(timeout) == std::future_status::ready; };
}

// Returns `work(interrupted)`, which should end soon after that flag is set.
auto run_interruptibly(const auto& work) {
  std::atomic<bool> interrupted = false;
  auto done = start_in_background([&] { return work(interrupted); });
  try {
    await(readiness_of(done));
  } catch (...) {
    interrupted = true;
    without_gil([&] { done.wait(); });
    throw;
  }
  return done.get();
}

// From now on, what the libraries log is kept for await().
void keep_notes_for_python();

}  // namespace sluice::python
