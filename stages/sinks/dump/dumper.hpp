// Writes the frames around candidates to files, for the `dump` sink.
#pragma once

#include <condition_variable>
#include <future>
#include <set>
#include <thread>

#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/stages/sinks/dump/contents.hpp"
#include "sluice/stages/sinks/dump/folder.hpp"
#include "sluice/stages/sinks/dump/history.hpp"
#include "sluice/stages/sinks/dump/merger.hpp"
#include "sluice/stages/sinks/json_lines.hpp"

namespace sluice::dumps {

struct Setup {
  StreamInfo stream;                   // as held
  std::optional<Packing> scaled_from;  // the source's, if its rows have scales, which last no longer than their block
  std::shared_ptr<const Observations> observations;
  bool live = false;
  std::vector<bool> triggers;  // for each stage
  Coverage coverage;
  u64 capacity = 0;  // of the history's ring, in frames
  u64 headroom = 0;
  Format format{};
  std::filesystem::path folder;
  u64 cap = 0;
  AtCap at_cap{};
};

// Joins three threads: the executor brings frames, the publisher brings candidates, and its own writes the files.
// A dump is written once no candidate can join it, and until then its frames wait in the history.
class Dumper : Immovable {
 public:
  Dumper(Setup setup, const Catalog& catalog, Control& control);
  ~Dumper();

  // Called on the executor's thread:
  void tap(const TappedBlock& tapped);

  // Called on the publishing thread:
  void begin();
  void write(const CandidateBatch& batch);
  void idle();
  void finish();

  // For any thread.
  std::string dump(DumpRequest request);
  [[nodiscard]] SinkReport report() const;

  // What the writer copies at a time.
  static constexpr u64 kChunkBytes = u64{1} << 20U;

 private:
  struct Job {
    Dump dump;
    std::optional<std::promise<std::vector<Part>>> answer{};
  };

  // Called with the lock held:
  void advance();
  void advance_to(Position decided);
  void trigger(const Candidate& candidate, const CandidateBatch& batch);
  void wait_for_frames(std::unique_lock<std::mutex>& lock, Position end);
  [[nodiscard]] bool next_job_is_ready() const;
  [[nodiscard]] bool is_swamped() const;
  [[nodiscard]] bool must_wait(const TappedBlock& tapped) const;
  void account_for(const Dump& dump, const std::vector<Part>& parts);
  void report_loss(Loss loss, const std::string& cause);

  // Called on the writer's thread:
  void work();
  std::vector<Part> write_dump(const Dump& dump);
  Part write_file(const Dump& dump, Extent extent, u64 offset);
  [[nodiscard]] std::string stem_of(const Dump& dump, u64 first) const;

  const Setup setup_;
  const Catalog catalog_;
  const JsonLines lines_;
  Control& control_;  // not for the writer, which may outlive it

  History history_;
  std::atomic<u64> handed_over_ = 0;  // candidates, by the end of the history

  Contents contents_;
  Folder folder_;
  std::vector<std::byte> chunk_;

  mutable std::mutex mutex_;
  std::condition_variable work_to_do_;
  std::condition_variable progress_;
  Merger merger_;
  u64 received_ = 0;  // candidates, triggering or not
  std::deque<Job> jobs_;
  u64 queued_triggers_ = 0;
  std::optional<Position> writing_;
  bool quitting_ = false;
  SinkReport report_;
  std::set<Loss> warned_of_;
  std::vector<std::string> warnings_;
  std::string failure_;  // that the run ends with

  std::thread writer_;
};

}  // namespace sluice::dumps
