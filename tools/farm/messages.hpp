// What the ranks tell each other. All are the same build, which Hello makes sure of.
#pragma once

#include <deque>

#include "sluice/pipeline/control/report.hpp"
#include "sluice/pipeline/read_schedule.hpp"
#include "sluice/tools/farm/partial_results.hpp"

namespace sluice {

// Archive finds keep_in() through its argument's namespace.
void keep_in(Archive& state, Value& value);
void keep_in(Archive& state, StreamInfo& stream);
void keep_in(Archive& state, Mistake& mistake);
void keep_in(Archive& state, Incident& incident);
void keep_in(Archive& state, CandidateBatch& batch);
// Only what the collector makes use of.
void keep_in(Archive& state, Report& report);

}  // namespace sluice

namespace sluice::farm {

struct Failure {
  Outcome outcome = Outcome::failed;
  std::vector<Mistake> mistakes;

  static Failure of(Outcome outcome, const std::string& cause) { return {outcome, InputError(cause).mistakes()}; }
  static Failure of_current_exception();
  [[noreturn]] void raise(const std::string& prefix) const;
  void keep(Archive& state) { state(outcome, mistakes); }
};

struct Hello {
  std::string build;
  std::vector<std::string> arguments;  // those that every rank must share
  std::string host;
  std::string gpu;  // its identity, if the rank has one
  std::string cores;

  void keep(Archive& state) { state(build, arguments, host, gpu, cores); }
};

// A draft is the pipeline before its variables are replaced. This is what a rank makes of it.
struct Reading {
  std::optional<Failure> failure;
  std::string source;
  std::string stages;

  void keep(Archive& state) { state(failure, source, stages); }
};

struct Job {
  Value document;
  bool has_variables = false;
  bool is_only_checked = false;
  Cut cut{};
  bool is_first_on_gpu = false;
  u64 ranks_on_cores = 1;

  std::optional<u64> overlap;  // see Overlap
  StreamInfo stream;           // of dealt blocks
  bool is_live = false;
  std::vector<u32> stages_to_relay;  // that the farm's stages read

  void keep(Archive& state) {
    state(document, has_variables, is_only_checked, cut, is_first_on_gpu, ranks_on_cores, overlap, stream, is_live,
          stages_to_relay);
  }
};

struct Readiness {
  std::optional<Failure> failure;
  std::vector<std::string> warnings;
  Form form{};
  std::string form_reason;
  std::string hardware;
  u64 threads = 0;
  std::map<std::string, Form> stage_forms;
  std::string kind;     // ranks of one kind give the same bytes
  std::string outline;  // of its stream, or with an input of its own, of its candidates
  std::vector<std::string> files_written;

  void keep(Archive& state) {
    state(failure, warnings, form, form_reason, hardware, threads, stage_forms, kind, outline, files_written);
  }
};

// The places [begin, end): see ReadSchedule. A break belongs to the range of the frame before it.
struct Range {
  u64 begin = 0;
  u64 end = 0;

  void keep(Archive& state) { state(begin, end); }
};

struct Effort {
  u64 frames = 0;
  u64 overlap_frames = 0;
  Duration time{};

  void keep(Archive& state) { state(frames, overlap_frames, time); }
};

// The first member of a RangeAnswer, so that it can be unpacked alone.
struct RangeSummary {
  Range range;
  Effort effort;
  std::optional<u64> stream_end;  // a place, if no later range holds anything
  std::optional<Failure> failure;

  void keep(Archive& state) { state(range, effort, stream_end, failure); }
};

struct SearchedStep {
  Step step;
  u64 place = 0;
  std::vector<FrameLabel> labels;
  PartialResults results;

  void keep(Archive& state) { state(step, place, labels, results); }
};

// What a rank found in one range. A farm's checkpoint holds these too.
struct RangeAnswer {
  RangeSummary summary;
  std::vector<Incident> incidents;
  std::deque<SearchedStep> steps;

  void keep(Archive& state) { state(summary, incidents, steps); }
};

// A step with its samples, which lie in the collector's block or in the message that brought them.
struct DealtStep {
  Step step;
  std::span<const std::byte> samples;
  std::span<const std::byte> scales;

  void keep(Archive& state) {
    state(step);
    state.keep_view(samples);
    state.keep_view(scales);
  }
};

struct Deal {
  bool follows_on = false;  // from this rank's last, so it needs no overlap
  std::vector<DealtStep> overlap;
  DealtStep own;
  Break cause;  // of an interruption

  void keep(Archive& state) { state(follows_on, overlap, own, cause.kind, cause.resumes_at); }
};

struct DealAnswer {
  std::optional<Failure> failure;
  Effort effort;
  PartialResults results;

  void keep(Archive& state) { state(failure, effort, results); }
};

inline constexpr Duration kPulsePeriod = std::chrono::milliseconds(20);

// A sign of life from a rank that is working on a range or a block.
struct Pulse {
  bool is_moving = false;

  void keep(Archive& state) { state(is_moving); }
};

// The pipeline before and after a change.
struct Amendment {
  Value before;
  Value after;

  void keep(Archive& state) { state(before, after); }
};

// What a rank with an input of its own has found since its last News.
struct News {
  std::vector<CandidateBatch> batches;
  std::vector<Step> searched;   // all that these frames decide has been sent
  u64 held_since = kUnbounded;  // after them: see CandidateNode
  Duration age{};               // of the first of those frames, since it reached the rank
  std::optional<Report> report;

  void keep(Archive& state) { state(batches, searched, held_since, age, report); }
};

}  // namespace sluice::farm
