// Turns a signal into a request to drain the run, and a second one into an exit.
#pragma once

namespace sluice {

// Takes SIGINT, SIGTERM and SIGHUP away from every thread started after this call, so none of their system calls is
// interrupted. Until drain_on_signal(), and on a second signal, the process still ends at once.
// SIGUSR1 is the usual warning of a batch system's time limit.
void catch_signals(bool user_signal_too = false);

void drain_on_signal();
bool signal_came();

}  // namespace sluice
