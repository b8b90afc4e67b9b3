// How a source's frames come to be what stages can read, without the planner knowing the stages that do it.
#pragma once

#include "sluice/pipeline/stream.hpp"

namespace sluice {

// One of these at namespace scope offers a stage to stand between a source and all its readers.
struct SourceAdapter {
  using Keys = std::map<std::string, std::string>;
  // Gives the stage's keys, with its `type`, or none if this source has no need of it.
  using Offer = Keys (*)(const StreamInfo& source, bool masks_gaps);

  explicit SourceAdapter(Offer offer) { offers().push_back(offer); }

  static std::vector<Offer>& offers() {
    static std::vector<Offer> all;
    return all;
  }
};

}  // namespace sluice
