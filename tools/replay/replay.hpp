// Runs a recording again, with the pipeline that it holds and the changes that were made while it was recorded.
#pragma once

#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/replay/replay_source.hpp"

namespace sluice {

// Failures are InputErrors. It must outlive the run.
class Replay : Immovable {
 public:
  struct Request {
    std::string path;
    Overrides overrides;               // they hold whatever the live run did
    std::vector<std::string> plugins;  // in place of all that the recording names
    ReplaySource::Options source;
  };

  explicit Replay(Request request);

  // `claim_files` adds those that the caller will write.
  Plan plan(const std::function<void(PipelineSpec&)>& claim_files);
  // Makes the run of that plan repeat each recorded change.
  void attach(Run& run);

 private:
  Request request_;
  recording::RecordFile file_;
  ReplaySource* source_ = nullptr;  // the plan owns it
};

}  // namespace sluice
