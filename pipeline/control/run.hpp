// Plans a pipeline, runs it, and lets other threads watch and steer the run.
#pragma once

#include "sluice/pipeline/control/report.hpp"
#include "sluice/pipeline/engine/stage_backend.hpp"
#include "sluice/pipeline/frame_tap.hpp"

namespace sluice {

class Outbox;

struct Progress {
  u64 frames = 0;  // processed or dropped
  u64 total_frames = kUnbounded;
  u64 candidates = 0;
  Duration elapsed{};
  // Set if a stage searches spans: the source frames that its work so far amounts to, with part of the open span.
  std::optional<double> frames_searched{};

  // From 0 to 1, for a source with a known length other than 0.
  [[nodiscard]] double share_done() const {
    return std::min(frames_searched.value_or(static_cast<double>(frames)) / static_cast<double>(total_frames), 1.0);
  }
};

struct RunHooks {
  Control::Warn warn = [](const std::string& /*message*/) {};
  // Called about 20 times a second on the caller's thread. Returning false is as Run::stop().
  std::function<bool(const Progress&)> keep_going = [](const Progress& /*progress*/) { return true; };
  Control::Warn note = [](const std::string& /*message*/) {};  // logs each change
  // Neither source nor sinks wait, and `keep_going` is not needed. One block then runs on the caller's thread.
  bool never_waits = false;

  // For a farm: the stages, with their parallel parts elsewhere, and what is added to each report, on any thread.
  std::function<std::unique_ptr<StageBackend>(Outbox&, Control&)> make_backend{};
  std::function<void(Report&)> amend{};
};

struct Checkpoints {
  Duration period;
  std::function<void(std::string_view state)> save;  // on the publishing thread
};

// A copy of some of the source's frames, as it gave them.
struct Preview {
  u64 first = 0;
  u64 frames = 0;
  u64 restarts = 0;
  std::vector<std::byte> samples;
};

// Checks a pipeline and decides all that its run needs. Throws an InputError with every mistake.
Plan make_plan(PipelineSpec spec, const PlanOptions& options = {});

// Runs a plan on three threads: the source's, the executor's and the publisher's.
class Run : Immovable {
 public:
  // If the run is refused it throws, and no output has been touched.
  static std::unique_ptr<Run> prepare(Plan& plan, RunHooks hooks = {});
  virtual ~Run() = default;

  // Before execute(). The watcher gets each batch on the publishing thread, after the sinks, and must be quick.
  virtual void watch_candidates(std::function<void(const CandidateBatch&)> watcher) = 0;
  // For a watcher: the time from the arrival of the candidate's own frame until the sinks had it, if the run is timed.
  [[nodiscard]] virtual std::optional<Duration> age_of(const Candidate& candidate) const = 0;
  // Before execute(), for a source that is not live and sinks that can resume. With a state that a run of the same
  // plan saved, it goes on from there, or throws an InputError.
  virtual void keep_checkpoints(Checkpoints checkpoints, std::string_view saved_state = {}) = 0;
  // Runs to the end, and may be called once. Failures are in the report.
  virtual Report execute() = 0;

  // The rest are for any thread, before, during and after execute().

  // The plan's stages, source and sinks must be left alone, since other threads are using them.
  [[nodiscard]] virtual const Plan& plan() const = 0;
  [[nodiscard]] virtual Report report() const = 0;
  // The pipeline as typed, with the changes made since.
  [[nodiscard]] virtual Value settings() const = 0;

  // set(), pause() and resume() return once the change holds. They throw an InputError, and change nothing, if it
  // cannot be made. `edit` alters a copy of the settings, in the way that `typed` states for the record. A patient
  // change waits however long the trigger is held up.
  virtual Change set(const std::vector<std::string>& typed, const std::function<void(Value&)>& edit,
                     bool is_patient = false) = 0;
  // While paused, a live source's frames are dropped and counted, and any other source waits.
  virtual Change pause() = 0;
  virtual Change resume() = 0;

  // Drains and ends the run. Unless the source is live, a search of spans is cut short.
  virtual void stop() = 0;
  // Asks the first sink that holds frames, and gives nothing if none does. See FrameTap::dump.
  virtual std::optional<std::string> dump(const DumpRequest& request) = 0;
  // Consecutive frames from the next blocks: as many as come within `patience`, up to `most_frames` and 1 MiB, but at
  // least one. With `at_candidate` it waits for a block that decides one, and starts near that frame.
  // Until it is called, it costs the trigger nothing.
  virtual std::optional<Preview> preview(u64 most_frames, bool at_candidate, Duration patience) = 0;
};

inline Report run_plan(Plan& plan, const RunHooks& hooks = {}) {
  return Run::prepare(plan, hooks)->execute();
}

}  // namespace sluice
