#include "sluice/pipeline/run.hpp"

#include <fmt/format.h>

#include <future>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/runtime/executor.hpp"
#include "sluice/pipeline/runtime/machine_memory.hpp"
#include "sluice/pipeline/runtime/publisher.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

// How long the first frame of a block may wait for more. Most of a budget is left for the work itself.
Duration linger_of(const Plan& plan) {
  if (!plan.source_info.live) return Duration::max();
  return plan.budget.limit ? *plan.budget.limit / 4 : 10ms;
}

class Run {
 public:
  Run(Plan& plan, const RunHooks& hooks)
      : plan_(plan),
        hooks_(hooks),
        control_(hooks.warn),
        ring_(plan.consumer(), plan.slots, plan.slot_bytes()),
        executor_(plan, ring_, outbox_, control_),
        publisher_(plan.sinks, outbox_, control_),
        warned_misses_(executor_.meters().size()) {
    plan.source->open(plan.consumer());
    for (const auto& sink : plan.sinks) sink->open(plan.catalog, control_);
  }

  Report execute() {
    watch(std::async(std::launch::async, [&] { publisher_.begin(); }));
    start_ = Clock::now();
    const auto source = std::async(std::launch::async, [&] {
      pin_thread(plan_.run.cores, RunSettings::source);
      produce();
    });
    const auto executor = std::async(std::launch::async, [&] {
      pin_thread(plan_.run.cores, RunSettings::executor);
      executor_.run();
    });
    watch(std::async(std::launch::async, [&] {
      pin_thread(plan_.run.cores, RunSettings::publisher);
      publisher_.run(plan_.run.wait);
      end_ = Clock::now();
    }));
    source.wait();
    executor.wait();
    warn_of_misses();
    return make_report();
  }

 private:
  void produce() {
    BlockWriter writer(
        ring_,
        {plan_.source_info.stream.frame_bytes(), plan_.block_frames, linger_of(plan_), plan_.run.wait, plan_.threads()},
        control_, source_counts_);
    writer.run(*plan_.source);
  }

  void watch(std::future<void> task) {
    Clock::time_point next_warning = Clock::now();
    while (task.wait_for(50ms) != std::future_status::ready) {
      const ExecutorCounts& counts = executor_.counts();
      const Progress progress{counts.processed.get() + counts.shed.get(), plan_.source_info.stream.frames(),
                              publisher_.published(), Clock::now() - start_};
      if (!hooks_.keep_going(progress)) control_.request_stop();
      if (Clock::now() >= next_warning && warn_of_misses()) next_warning = Clock::now() + 1s;
    }
    task.get();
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

  [[nodiscard]] Report make_report() const {
    const ExecutorCounts& counts = executor_.counts();
    Report report{
        .outcome = control_.outcome(),
        .cause = control_.cause(),
        .form = plan_.form,
        .form_reason = plan_.form_reason,
        .hardware = plan_.consumer().name(),
        .wall = end_ - start_,
        .peak_memory_bytes = peak_resident_bytes(),
        .frame_bytes = plan_.source_info.stream.frame_bytes(),
        .frame_seconds = plan_.source_info.stream.frame_seconds(),
        .block_frames = plan_.block_frames,
        .candidates = publisher_.published(),
        .frames = {source_counts_.offered.get(), counts.processed.get(), counts.shed.get(), counts.abandoned.get(),
                   source_counts_.missing.get(), counts.gaps.get(), counts.masked.get(), counts.partly_searched},
        .nan_samples = counts.nans,
        .source_incidents = source_counts_.incidents,
        .end_to_end = executor_.meters().back().summary(),
        .stages = std::vector<StageReport>(plan_.catalog.size()),
        .sinks = publisher_.sink_reports()};
    for (size_t index = 0; index < plan_.stages.size(); ++index) {
      const PlannedStage& stage = plan_.stages[index];
      report.stages[stage.number] = {
          stage.name,
          stage.type,
          stage.form,
          executor_.meters()[index].summary(),
          stage.transform == nullptr ? std::optional(executor_.candidates_of(index)) : std::nullopt,
          {},
          executor_.figures_of(index)};
      for (const PlannedStage& absorbed : stage.absorbed) {
        report.stages[absorbed.number] = {
            absorbed.name, absorbed.type, absorbed.form, report.stages[stage.number].latency, {}, {stage.name}};
        report.stages[stage.number].fused_with.push_back(absorbed.name);
      }
    }
    for (const SkippedStage& stage : plan_.skipped)
      report.stages[stage.number] = {.name = stage.name, .type = stage.type, .skipped_because = stage.reason};
    return report;
  }

  Plan& plan_;
  const RunHooks& hooks_;
  Control control_;
  Ring ring_;
  Outbox outbox_;
  Executor executor_;
  Publisher publisher_;
  SourceCounts source_counts_;
  std::vector<u64> warned_misses_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point end_;
};

}  // namespace

Report run_plan(Plan& plan, const RunHooks& hooks) {
  return Run(plan, hooks).execute();
}

}  // namespace sluice
