#pragma once

#include "sluice/pipeline/report.hpp"

namespace sluice {

struct Progress {
  u64 frames = 0;  // processed or dropped
  u64 total_frames = kUnbounded;
  u64 candidates = 0;
  Duration elapsed{};
};

struct RunHooks {
  Control::Warn warn = [](const std::string& /*message*/) {};
  // Called about 20 times a second on the caller's thread. Returning false drains and ends the run.
  std::function<bool(const Progress&)> keep_going = [](const Progress& /*progress*/) { return true; };
};

// Runs a plan on three threads: the source's, the executor's and the publisher's.
// If the run is refused it throws, and no output has been touched. Later failures are in the report.
Report run_plan(Plan& plan, const RunHooks& hooks = {});

}  // namespace sluice
