// What the ranks tell each other. All are the same build, which Hello makes sure of.
#pragma once

#include <fmt/format.h>

#include <deque>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/control/report.hpp"
#include "sluice/pipeline/events/ordered_stages.hpp"
#include "sluice/tools/farm/partial_results.hpp"

namespace sluice {

// Archive finds keep_in() through its argument's namespace.
void keep_in(Archive& state, Value& value);
void keep_in(Archive& state, StreamInfo& stream);
void keep_in(Archive& state, Mistake& whole);
void keep_in(Archive& state, Incident& whole);
void keep_in(Archive& state, CandidateBatch& batch);
// A report is sent with only the members that the collector uses.
void keep_in(Archive& state, Report& report);

}  // namespace sluice

namespace sluice::farm {

inline constexpr u64 kCollectorRank = 0;
inline constexpr Duration kProgressPeriod = std::chrono::milliseconds(20);

// A message's body is the struct of the same name, if any. Keep the groups in order: MpiTransport picks an inbox by it.
enum class Subject : std::uint8_t {
  // To a worker.
  draft,
  job,
  range,
  deal,
  change,
  credit,
  end_job,
  quit,
  all_have_quit,
  // To the collector.
  hello,
  expansion,
  readiness,
  range_answer,
  deal_answer,
  update,
  moving,   // each kProgressPeriod from a rank that has a range or a block, if its work goes on
  stalled,  // and if it does not
  has_quit,
  // To whoever watches the collector's run.
  warning,
  signal,
  // From the collector's MpiTransport to every other, and to no inbox.
  heartbeat
};

template <class Message>
std::string pack(Message&& message) {
  Archive archive;
  archive(message);
  return archive.take();
}

// Bytes may be left over, so the first member of what was packed can be unpacked alone.
template <class Message>
Message unpack(std::string_view body) {
  Message message{};
  Archive archive(body);
  archive(message);
  return message;
}

inline std::string about_rank(u64 rank) {
  return fmt::format("rank {}: ", rank);
}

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

// The pipeline's `source` and `stages`, with their variables replaced as on one rank.
struct Expansion {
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
  std::vector<u32> stages_to_relay;    // that the farm's stages read
  std::vector<u32> finders_of_vetoes;  // whose NaNs they must know of

  void keep(Archive& state) {
    state(document, has_variables, is_only_checked, cut, is_first_on_gpu, ranks_on_cores, overlap, stream, is_live,
          stages_to_relay, finders_of_vetoes);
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

struct WorkDone {
  u64 frames = 0;
  u64 overlap_frames = 0;
  Duration time{};

  void keep(Archive& state) { state(frames, overlap_frames, time); }
};

// The first member of a RangeAnswer, so that it can be unpacked alone.
struct RangeSummary {
  Range range;
  WorkDone work;
  std::optional<u64> stream_end;  // a place, if no later range holds anything
  std::optional<Failure> failure;

  [[nodiscard]] u64 end_of_work() const { return stream_end ? kUnbounded : range.end; }
  void keep(Archive& state) { state(range, work, stream_end, failure); }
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
  WorkDone work;
  PartialResults results;

  void keep(Archive& state) { state(failure, work, results); }
};

// The pipeline before and after a change.
struct SettingsChange {
  Value before;
  Value after;

  void keep(Archive& state) { state(before, after); }
};

// What a rank with an input of its own has found since its last Update.
struct Update {
  std::vector<CandidateBatch> batches;
  std::vector<Step> searched;   // all that these frames decide has been sent
  std::vector<NanFrames> nans;  // at least those that have come to light with these frames
  u64 held_since = kUnbounded;  // after those frames: see CandidateNode
  Duration age{};               // of the first of those frames, since it reached the rank
  std::optional<Report> report;

  void keep(Archive& state) { state(batches, searched, nans, held_since, age, report); }
};

}  // namespace sluice::farm
