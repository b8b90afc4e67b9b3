#include "sluice/pipeline/control/run.hpp"

#include <fmt/format.h>

#include <future>
#include <set>
#include <utility>

#include "sluice/pipeline/control/changes.hpp"
#include "sluice/pipeline/control/preview_tap.hpp"
#include "sluice/pipeline/control/reporting.hpp"
#include "sluice/pipeline/source_preview.hpp"
#include "sluice/pipeline/system/machine.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

constexpr const char* kNoFrames = "the input has no frames, so there is nothing to search";

// How long the first frame of a block may wait for more. Most of a budget is left for the work itself.
Duration linger_of(const Plan& plan) {
  if (!plan.source_info.live) return Duration::max();
  return plan.budget.limit ? *plan.budget.limit / 4 : 10ms;
}

class ThreadedRun final : public Run {
 public:
  ThreadedRun(Plan& plan, RunHooks hooks)
      : plan_(plan),
        hooks_(std::move(hooks)),
        control_(hooks_.warn, plan.source_info.live, plan.source_info.is_pipe),
        ring_(plan.consumer(), plan.slots, plan.slot_bytes()),
        executor_(plan, ring_, outbox_, control_,
                  hooks_.make_backend ? hooks_.make_backend(outbox_, control_) : nullptr),
        publisher_(plan, outbox_, control_),
        changes_(plan, executor_, [this](const std::string& message) { control_.say(hooks_.note, message); }),
        preview_tap_(plan.source_info.stream.frame_bytes()),
        warned_misses_(executor_.meters().size()) {
    if (plan.source_info.stream.frames() == 0) throw InputError(kNoFrames);
    plan.source->open(plan.consumer());
    for (const auto& sink : plan.sinks) {
      sink->open(publisher_.catalog(), control_);
      if (FrameTap* tap = sink->frame_tap()) executor_.add_tap(*tap);
    }
    if (!plan.source_info.lends_on_device && plan.source_info.has_samples && !plan.source_info.stream.table)
      executor_.add_tap(preview_tap_);
    plan.edges[0].stream.noise.preview->hand_over();
    if (plan.source_info.lends_on_device) first_frames_.copy_from(plan.consumer());
    if (plan.source_info.has_samples && !plan.source_info.stream.table) executor_.add_tap(first_frames_);
  }

  void watch_candidates(std::function<void(const CandidateBatch&)> watcher) override {
    publisher_.watch(std::move(watcher));
  }
  [[nodiscard]] std::optional<Duration> age_of(const Candidate& candidate) const override {
    return publisher_.age_of(candidate);
  }

  void keep_checkpoints(Checkpoints checkpoints, std::string_view saved_state) override {
    executor_.make_checkpoints(checkpoints.period);
    publisher_.save_checkpoints(std::move(checkpoints.save));
    if (saved_state.empty()) return;
    Archive state(saved_state);
    resumed_at_ = executor_.resume(state);
    state(publisher_);
    executor_.resume_spans(state);
    resumed_frames_ = executor_.counts().processed.get();
    source_counts_.offered += resumed_frames_;
  }

  Report execute() override {
    const std::launch launch = is_one_block_ ? std::launch::deferred : std::launch::async;
    if (is_one_block_) outbox_.when_full = [this] { publisher_.deliver_waiting(); };
    // First, so that it takes changes while the sinks wait for their subscribers.
    const auto executor = std::async(launch, [&] {
      pin_thread(plan_.run.cores, RunSettings::executor);
      executor_.run();
    });
    watch(std::async(launch, [&] { publisher_.begin(); }));
    start_ = Clock::now();
    phase_ = RunState::running;
    const auto source = std::async(launch, [&] {
      pin_thread(plan_.run.cores, RunSettings::source);
      produce();
    });
    if (is_one_block_) {
      source.wait();
      executor.wait();
    }
    watch(std::async(launch, [&] {
      pin_thread(plan_.run.cores, RunSettings::publisher);
      publisher_.run(plan_.run.wait);
      end_ = Clock::now();
    }));
    source.wait();
    executor.wait();
    first_frames_.review(control_, /*has_ended=*/true);
    if (source_counts_.offered.get() == 0 && !control_.stop_requested()) control_.abort(Outcome::bad_input, kNoFrames);
    const u64 values = executor_.counts().processed.get() * plan_.source_info.stream.values();
    if (values != 0 && executor_.totals().nans == values)
      control_.abort(Outcome::bad_input, "every sample of the input is NaN, so nothing was searched");
    phase_ = RunState::ended;
    warn_of_misses();
    pass_on_stage_warnings();
    return report();
  }

  [[nodiscard]] Report report() const override {
    const RunState now = state();
    const bool ended = now == RunState::ended;
    Report made{.state = now,
                .outcome = control_.outcome(),
                .cause = control_.cause(),
                .was_stopped = control_.stop_requested(),
                .form = plan_.form,
                .form_reason = plan_.form_reason,
                .hardware = hardware_,
                .wall = (ended ? end_ : Clock::now()) - start_.load(),
                .peak_memory_bytes = peak_resident_bytes(),
                .frame_bytes = plan_.source_info.stream.frame_bytes(),
                .frame_seconds = plan_.source_info.stream.frame_seconds(),
                .block_frames = plan_.block_frames,
                .candidates = publisher_.published(),
                .frames = reporting_.frames(ended),
                .overload = reporting_.overload(),
                .ring_slots = plan_.slots,
                .ring_filled = ended ? 0 : reporting_.filled_slots(),
                .nan_samples = ended ? executor_.totals().nans : 0,
                .source_incidents = source_counts_.incidents(),
                .end_to_end = executor_.meters().back().summary(),
                .candidate_age = publisher_.ages(),
                .stages = reporting_.stages(ended),
                .sinks = publisher_.sink_reports(),
                .changes = changes_.made(),
                .resumed_at = resumed_at_ ? std::optional(resumed_at_->frame) : std::nullopt,
                .resumed_frames = resumed_frames_};
    if (hooks_.amend) hooks_.amend(made);
    return made;
  }

  [[nodiscard]] const Plan& plan() const override { return plan_; }
  [[nodiscard]] Value settings() const override { return changes_.settings(); }
  Change set(const std::vector<std::string>& typed, const std::function<void(Value&)>& edit, bool is_patient) override {
    return changes_.set(typed, edit, is_patient);
  }
  Change pause() override { return changes_.set_paused(true); }
  Change resume() override { return changes_.set_paused(false); }
  void stop() override { control_.request_stop(); }

  std::optional<std::string> dump(const DumpRequest& request) override {
    for (const auto& sink : plan_.sinks) {
      FrameTap* tap = sink->frame_tap();
      if (auto written = tap != nullptr ? tap->dump(request) : std::nullopt) return written;
    }
    return std::nullopt;
  }

  std::optional<Preview> preview(u64 most_frames, bool at_candidate, Duration patience) override {
    return preview_tap_.look(most_frames, at_candidate, patience);
  }

 private:
  [[nodiscard]] RunState state() const {
    const RunState phase = phase_;
    if (phase == RunState::ended) return phase;
    if (control_.stopping()) return RunState::stopping;
    return executor_.paused() ? RunState::paused : phase;
  }

  void produce() {
    const SourceInfo& source = plan_.source_info;
    BlockWriter(ring_,
                {source.stream.frame_bytes(), plan_.block_frames, linger_of(plan_), plan_.run.wait, plan_.threads(),
                 source.on_overload, resumed_at_.value_or(Position{})},
                control_, source_counts_)
        .run(*plan_.source);
  }

  void watch(std::future<void> task) {
    Clock::time_point next_warning = Clock::now();
    while (task.wait_for(50ms) == std::future_status::timeout) {
      const FrameCounts frames = reporting_.frames(/*ended=*/false);
      const Progress progress{frames.processed + frames.dropped(), plan_.source_info.stream.frames(),
                              publisher_.published(), Clock::now() - start_.load(), executor_.frames_searched()};
      if (!hooks_.keep_going(progress)) control_.request_stop();
      pass_on_stage_warnings();
      first_frames_.review(control_, /*has_ended=*/false);
      if (Clock::now() < next_warning) continue;
      const bool dropped = warn_of_overload(frames.overload);
      if (warn_of_misses() || dropped) next_warning = Clock::now() + 1s;
    }
    task.get();
  }

  void pass_on_stage_warnings() {
    for (const PlannedStage& stage : plan_.stages) {
      const StageStatus status = stage.stage->status();
      if (status.warning.empty() || !warned_stages_.insert(stage.number).second) continue;
      control_.warn(fmt::format("stage '{}' {}", stage.name, status.warning));
      if (!status.failure.empty()) control_.fail_at_end(fmt::format("stage '{}' {}", stage.name, status.failure));
    }
  }

  bool warn_of_overload(u64 dropped) {
    if (std::exchange(warned_overload_, dropped) == dropped) return false;
    const std::string cause = reporting_.overload().cause;
    control_.warn(fmt::format("the ring is full{}{} (frames dropped so far: {})", cause.empty() ? "" : ", held up by ",
                              cause, dropped));
    return true;
  }

  bool warn_of_misses() {
    bool warned = false;
    for (size_t index = 0; index < warned_misses_.size(); ++index) {
      const LatencyMeter& meter = executor_.meters()[index];
      const OnMiss action = meter.budget().on_miss;
      const u64 misses = meter.misses();
      if (std::exchange(warned_misses_[index], misses) == misses || action == OnMiss::count || action == OnMiss::fail)
        continue;
      const std::string shed =
          action == OnMiss::shed ? fmt::format(", frames shed: {}", executor_.counts().shed.get()) : "";
      control_.warn(fmt::format("{} (misses so far: {}{})", meter.describe_last_miss(), misses, shed));
      warned = true;
    }
    return warned;
  }

  Plan& plan_;
  RunHooks hooks_;
  Control control_;
  Ring ring_;
  // Starting threads, or allocating a whole outbox, would take longer than searching one block.
  bool is_one_block_ =
      hooks_.never_waits && plan_.source_info.stream.frames() <= plan_.block_frames && plan_.run.cores.empty();
  Outbox outbox_ = is_one_block_ ? Outbox(2) : Outbox();
  Executor executor_;
  Publisher publisher_;
  Changes changes_;
  PreviewTap preview_tap_;
  FirstFrames& first_frames_ = *plan_.edges[0].stream.noise.preview->frames;
  SourceCounts source_counts_;
  Reporting reporting_{plan_, source_counts_, ring_, executor_, publisher_};
  std::optional<Position> resumed_at_;
  u64 resumed_frames_ = 0;
  std::string hardware_ = plan_.consumer().name();
  std::vector<u64> warned_misses_;
  u64 warned_overload_ = 0;
  std::set<u32> warned_stages_;
  std::atomic<RunState> phase_ = RunState::starting;
  std::atomic<Clock::time_point> start_ = Clock::now();
  Clock::time_point end_;
};

}  // namespace

std::unique_ptr<Run> Run::prepare(Plan& plan, RunHooks hooks) {
  return std::make_unique<ThreadedRun>(plan, std::move(hooks));
}

}  // namespace sluice
