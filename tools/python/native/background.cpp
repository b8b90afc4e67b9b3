#include "sluice/tools/python/native/background.hpp"

#include <unistd.h>

#include <csignal>
#include <deque>

#include "sluice/pipeline/text/printable.hpp"
#include "sluice/tools/common/log.hpp"

namespace sluice::python {
namespace {

struct Notes {
  std::mutex mutex;
  std::deque<std::pair<LogLevel, std::string>> waiting;
};

// Never destroyed: a run that was left going may still warn while the process exits.
Notes& notes() {
  static auto* all = new Notes;
  return *all;
}

std::optional<std::pair<LogLevel, std::string>> next_note() {
  const std::scoped_lock lock(notes().mutex);
  if (notes().waiting.empty()) return std::nullopt;
  auto note = std::move(notes().waiting.front());
  notes().waiting.pop_front();
  return note;
}

// One at a time, since Python may raise a warning as an exception.
void deliver_notes() {
  while (const auto note = next_note()) {
    const auto& [level, text] = *note;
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
  process_log = [](LogLevel level, const std::string& message) {
    const std::scoped_lock lock(notes().mutex);
    notes().waiting.emplace_back(level, printable(message));
  };
}

std::future<void> start_in_background(std::function<void()> work) {
  return std::async(std::launch::async, [work = std::move(work)] {
    sigset_t signals;
    sigfillset(&signals);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&signals, fault);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    work();
  });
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

void run_interruptibly(const std::function<void(const std::atomic<bool>&)>& work) {
  std::atomic<bool> interrupted = false;
  std::future<void> done = start_in_background([&] { work(interrupted); });
  try {
    await(readiness_of(done));
  } catch (...) {
    interrupted = true;
    without_gil([&] { done.wait(); });
    throw;
  }
  done.get();
}

}  // namespace sluice::python
