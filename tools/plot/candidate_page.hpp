// One page with a picture of the data around each of the strongest candidates.
#pragma once

#include "sluice/tools/common/runner.hpp"

namespace sluice::plot {

struct Request {
  std::string candidates;  // a JSON Lines file, or a dump's description
  std::vector<std::string> inputs;
  std::optional<PipelineText> pipeline;  // whose source describes the inputs
  std::vector<std::string> settings;     // of the file source, each KEY=VALUE
  u64 most = 50;
  bool wants_lowest = false;  // the strongest are those of lowest value, and not of greatest size
  std::string page;
  bool overwrite = false;
};

// Writes the page, and returns what it shows, as in "the strongest 50 of 212 candidates". Throws an InputError.
std::string draw_candidates(const Request& request);

}  // namespace sluice::plot
