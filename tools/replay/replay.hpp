// Runs a recording again, with the pipeline that it holds and the changes that were made while it was recorded.
#pragma once

#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/replay/replay_source.hpp"

namespace sluice {

struct ReplayRequest {
  std::string path;
  Overrides overrides;               // they hold whatever the live run did
  std::vector<std::string> plugins;  // in place of all that the recording names
  ReplaySource::Options source;
  std::vector<FileUse> files;  // that the caller will write
};

// Gets the plan, and what must be done to its run before it starts so that each recorded change is repeated.
using RunReplay = std::function<int(Plan& plan, const std::function<void(Run&)>& prepare)>;

// Returns what `execute` does. Failures are InputErrors.
int replay(ReplayRequest request, const RunReplay& execute);

}  // namespace sluice
