// What a run has done: its counts, latencies and outcome.
#pragma once

#include "sluice/pipeline/latency.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

struct StageReport {
  std::string name;
  std::string type;
  Form form{};
  LatencySummary latency;
  std::optional<u64> candidates;        // a detector's, published or not
  std::vector<std::string> fused_with;  // these have the same measurement and budget
  std::map<std::string, double> figures;
  std::map<std::string, bool> flags;
  std::string skipped_because;
  std::vector<std::string> reads;  // the names of its inputs
  std::vector<CountTable> tables;
  std::optional<double> dead_frames;  // see StageStatus
  bool is_absorbed = false;           // into the one stage that it is fused with
};

struct FrameCounts {
  u64 offered = 0;  // processed + dropped(), and while the run goes on those in the ring too
  u64 processed = 0;
  u64 shed = 0;
  u64 abandoned = 0;
  u64 overload = 0;
  u64 paused = 0;
  u64 silent = 0;   // a farm went on without the rank that had them
  u64 missing = 0;  // never offered: the sender's numbers jumped
  u64 gaps = 0;
  u64 masked = 0;           // of the missing
  u64 partly_searched = 0;  // some windows or trials did not fit next to a break, or a stop cut them short

  [[nodiscard]] u64 dropped() const { return shed + abandoned + overload + paused + silent; }
  [[nodiscard]] u64 unsearched() const { return dropped() + missing; }
  [[nodiscard]] std::array<std::pair<std::string_view, u64>, 5> dropped_by() const {
    return {{{"shed", shed},
             {"abandoned", abandoned},
             {"overload", overload},
             {"paused", paused},
             {"silent_rank", silent}}};
  }
};

// What came of a live source's finding the ring full.
struct Overload {
  OnOverload policy = OnOverload::hold;
  u64 times = 0;
  Duration held_back{};
  std::string cause;  // what took most of the time then, as in "stage 'sums'"
  double share = 0;   // of that time
};

enum class RunState : std::uint8_t { starting, running, paused, stopping, ended };
constexpr auto enum_names(RunState /*tag*/) {
  return std::array<std::string_view, 5>{"starting", "running", "paused", "stopping", "ended"};
}

enum class RankState : std::uint8_t { working, unused, ahead, behind, silent, failed, ended };
constexpr auto enum_names(RankState /*tag*/) {
  return std::array<std::string_view, 7>{"working", "unused", "ahead", "behind", "silent", "failed", "ended"};
}

// One process of a farm.
struct RankReport {
  std::string host;
  Form form{};
  std::string hardware;
  u64 threads = 0;
  RankState state = RankState::working;
  std::string error;
  FrameCounts frames;

  // Where the ranks share an input:
  u64 tasks = 0;  // ranges, or blocks
  u64 overlap_frames = 0;
  Duration busy{};

  // Where each rank has an input of its own:
  u64 candidates = 0;
  u64 late_candidates = 0;  // they came after the farm had gone on
  std::optional<Duration> p99;

  [[nodiscard]] bool is_in_trouble() const {
    return state == RankState::ahead || state == RankState::behind || state == RankState::silent ||
           state == RankState::failed;
  }
};

// How a farm's work is shared out.
enum class Cut : std::uint8_t { time_ranges, whole_files, dealt_blocks, own_inputs };
constexpr auto enum_names(Cut /*tag*/) {
  return std::array<std::string_view, 4>{"time_ranges", "whole_files", "dealt_blocks", "own_inputs"};
}

struct FarmReport {
  Cut cut{};
  std::string reason;
  std::vector<RankReport> ranks;
};

// While the run goes on, a report lacks flags, the figures that come from kernels' tallies, `nan_samples` and
// `partly_searched`.
struct Report {
  RunState state = RunState::ended;
  Outcome outcome = Outcome::done;
  std::string cause;
  bool was_stopped = false;  // on request, so the source may have had more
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
  Overload overload;
  u64 ring_slots = 0;
  u64 ring_filled = 0;
  u64 nan_samples = 0;
  std::map<std::string, u64> source_incidents;
  LatencySummary end_to_end;
  LatencySummary candidate_age;     // from the arrival of each one's own frame to its publication
  std::vector<StageReport> stages;  // in the pipeline's order
  std::vector<SinkReport> sinks;
  std::vector<Change> changes;
  std::optional<u64> resumed_at;  // a checkpoint's frame. Counts then cover the whole job, and times only this run.
  u64 resumed_frames = 0;         // those that earlier runs processed
  std::optional<FarmReport> farm{};

  // The share of the stream in which a trigger could have been accepted: not dropped, missing or in a stage's dead
  // time.
  [[nodiscard]] double live_fraction() const;

  [[nodiscard]] std::string to_json() const;
};

}  // namespace sluice
