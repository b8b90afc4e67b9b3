// Times a workload through the real pipeline in this process, and checks its candidates.
#pragma once

#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/bench/bench.hpp"

namespace sluice::bench {

enum class Feed : std::uint8_t {
  from_host,      // flat out, lent from shared memory
  from_device,    // flat out, lent from the GPU's memory
  one_at_a_time,  // each frame finds the pipeline idle
  paced,          // 10,000 frames a second, each with its arrival time as timestamp
};

struct Drive {
  std::string run_keys;  // YAML
  Feed feed = Feed::from_host;
  double time_factor = 1;
  std::string sink;                   // YAML; beside the one that checks the results
  std::vector<std::string> settings;  // as for --set
  u64 frames = kUnbounded;            // if set, the stream is these first frames, whatever the time
  std::function<void(PipelineSpec&)> amend;
  std::function<void(const CandidateBatch&)> watch;
  std::string source{};  // YAML, in place of the feed. A wrong or missing candidate then only shows in the report.
  RunHooks hooks{};
};

struct Driven {
  Report report;
  double cpu_seconds = 0;  // of the whole process
  u64 stride = 1;          // the source frames in one of the last stream's

  [[nodiscard]] double frames_per_second() const {
    return static_cast<double>(report.frames.processed) / seconds_in(report.wall);
  }
};

inline constexpr Duration kPacedPeriod = std::chrono::microseconds(100);

void spin_until(Clock::time_point time);
// 5 to 10 us between single events, so that a poll on the other side is caught at every phase.
inline Duration varying_pause(u64 event) {
  return Duration(5000 + (event * 7919 % 5000));
}

// Runs a workload through the real pipeline. If it expects candidates, this throws unless they are exactly those.
Driven drive(Bench& bench, const Workload& workload, const Drive& how);

}  // namespace sluice::bench
