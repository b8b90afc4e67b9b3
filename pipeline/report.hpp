#pragma once

#include "sluice/pipeline/runtime/latency.hpp"

namespace sluice {

struct StageReport {
  std::string name;
  std::string type;
  Form form{};
  LatencySummary latency;
  std::optional<u64> candidates;        // a detector's, published or not
  std::vector<std::string> fused_with;  // these have the same measurement and budget
  std::map<std::string, double> figures;
  std::string skipped_because;
};

struct FrameCounts {
  u64 offered = 0;  // always processed + dropped()
  u64 processed = 0;
  u64 shed = 0;
  u64 abandoned = 0;
  u64 missing = 0;  // never offered: the sender's numbers jumped
  u64 gaps = 0;
  u64 masked = 0;           // of the missing
  u64 partly_searched = 0;  // next to a break: some windows or trials did not fit

  [[nodiscard]] u64 dropped() const { return shed + abandoned; }
  [[nodiscard]] u64 unsearched() const { return dropped() + missing; }
};

struct Report {
  Outcome outcome = Outcome::done;
  std::string cause;
  Form form{};
  std::string form_reason;
  std::string hardware;
  Duration wall{};
  u64 peak_memory_bytes = 0;  // of the whole process
  u64 frame_bytes = 0;
  std::optional<double> frame_seconds;
  u64 block_frames = 0;
  u64 candidates = 0;
  FrameCounts frames;
  u64 nan_samples = 0;
  std::map<std::string, u64> source_incidents;
  LatencySummary end_to_end;
  std::vector<StageReport> stages;  // in the pipeline's order
  std::vector<SinkReport> sinks;

  [[nodiscard]] std::string to_json() const;
};

}  // namespace sluice
