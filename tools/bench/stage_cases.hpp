// The table of `sluice bench --only stages`: inputs and stages whose types and sizes are drawn from a seed.
#pragma once

#include "sluice/pipeline/stream.hpp"

namespace sluice::bench {

// Targets, in percent. 0 is none.
struct Bounds {
  int copy = 0;  // of the device copy, for the bytes that it reads and writes
  int link = 0;  // of the pinned copy. A case with one is a whole pipeline, which is timed by the wall clock.
  bool has_gpu = true;
};

struct StageCase {
  std::string name;
  std::string description;
  Bounds bounds;
  StreamInfo stream;
  u64 seed = 0;            // of its samples
  std::string transforms;  // YAML, with a comma after each stage
  std::string detector;    // the same, if there is one, with its levels still in sigmas
};

// A case is the same whichever others are wanted.
std::vector<StageCase> draw_cases(u64 seed, const std::function<bool(const std::string& name)>& wants);

// Puts levels in the place of a detector's sigmas.
std::string with_levels(const std::string& detector, double mean, double deviation, bool is_whole);

}  // namespace sluice::bench
