#include "sluice/tools/cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

namespace sluice {
namespace {

std::atomic<bool> draining_wanted = false;
std::atomic<bool> signalled = false;

void await_signals(sigset_t signals) {
  // Tools such as timeout(1) signal the process and then its group: that is one request, not two.
  constexpr std::chrono::milliseconds kEcho(500);
  std::chrono::steady_clock::time_point first;
  for (int number = 0; sigwait(&signals, &number) == 0;) {
    const auto now = std::chrono::steady_clock::now();
    if (!signalled.exchange(true)) first = now;
    // A hangup may come again, from the shell and from the terminal, and never means impatience.
    if (!draining_wanted || (number != SIGHUP && now - first > kEcho)) _exit(128 + number);
  }
}

}  // namespace

void catch_signals(bool user_signal_too) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // A blocked signal comes even if it is ignored, as `nohup` has this one.
  struct sigaction on_hangup{};
  if (sigaction(SIGHUP, nullptr, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  if (user_signal_too) sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(await_signals, signals).detach();
}

void drain_on_signal() {
  draining_wanted = true;
}

bool signal_came() {
  return signalled;
}

}  // namespace sluice
