#include "sluice/tools/python/native/background.hpp"

#include <unistd.h>

#include <csignal>
#include <deque>

#include "sluice/pipeline/system/guarded.hpp"
#include "sluice/pipeline/text/printable.hpp"
#include "sluice/tools/common/log.hpp"

namespace sluice::python {
namespace {

// Never destroyed: a run that was left going may still warn while the process exits.
auto& notes() {
  static auto* all = new Guarded<std::deque<std::pair<LogLevel, std::string>>>;
  return *all;
}

// One at a time, since Python may raise a warning as an exception. The GIL keeps other takers out.
void deliver_notes() {
  while (!notes().read()->empty()) {
    const auto [level, text] = notes().read()->front();
    notes().edit()->pop_front();
    nb::module_::import_("sluice._notes")
        .attr("deliver")(nb::bytes(text.data(), text.size()), level == LogLevel::warning);
  }
}

// At its exit Python unwinds a thread that asks for the GIL, which the bindings' frames would not survive.
void take_gil_or_stay(PyThreadState* state) {
  struct Stay {
    bool is_unwinding = true;
    ~Stay() {
      if (!is_unwinding) return;
      for (;;) pause();
    }
  } stay;
  PyEval_RestoreThread(state);
  stay.is_unwinding = false;
}

}  // namespace

void without_gil(const std::function<void()>& work) {
  PyThreadState* state = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    take_gil_or_stay(state);
    throw;
  }
  take_gil_or_stay(state);
}

void keep_notes_for_python() {
  process_log = [](LogLevel level, const std::string& text) { notes().edit()->emplace_back(level, printable(text)); };
}

void block_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Duration duration_of(std::optional<double> seconds) {
  constexpr double kEndless = 1e9;
  if (!seconds || !(*seconds < kEndless)) return Duration::max();
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(std::max(*seconds, 0.0)));
}

bool await(const std::function<bool(Duration)>& wait, Duration longest) {
  constexpr Duration kSlice = std::chrono::milliseconds(50);
  const Clock::time_point start = Clock::now();
  bool is_ready = false;
  for (Duration left = longest;;) {
    without_gil([&] { is_ready = wait(std::min(kSlice, left)); });
    deliver_notes();
    if (is_ready) return true;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    left = longest - (Clock::now() - start);
    if (left <= Duration::zero()) return false;
  }
}

}  // namespace sluice::python
