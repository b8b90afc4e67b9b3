// Gathers a report's counts from the parts of a run.
#pragma once

#include <fmt/format.h>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/control/report.hpp"
#include "sluice/pipeline/engine/executor.hpp"
#include "sluice/pipeline/events/publisher.hpp"

namespace sluice {

// The parts of a run that count things, and what a report makes of their counts. For any thread.
struct Reporting {
  const Plan& plan;
  const SourceCounts& source;
  const Ring& ring;
  const Executor& executor;
  const Publisher& publisher;

  [[nodiscard]] FrameCounts frames(bool ended) const {
    const ExecutorCounts& counts = executor.counts();
    FrameCounts frames{.processed = counts.processed.get(),
                       .shed = counts.shed.get(),
                       .abandoned = counts.abandoned.get(),
                       .overload = source.dropped.get(),
                       .paused = counts.paused.get(),
                       .silent = counts.silent.get(),
                       .missing = source.missing.get(),
                       .gaps = counts.gaps.get(),
                       .masked = counts.masked.get(),
                       .partly_searched = ended ? executor.totals().partly_searched : 0};
    frames.offered = source.offered.get();  // last, so that it is never behind
    return frames;
  }

  [[nodiscard]] Overload overload() const {
    Overload overload{.policy = plan.source_info.on_overload};
    if (!plan.source_info.live) return overload;  // a file always has more
    overload.times = ring.times_full.get();
    overload.held_back = Duration(source.held_nanoseconds.get());
    using Kind = Bottleneck::Kind;
    // Time is charged as blocks are retired, and none is while a sink is stuck.
    const auto [kind, stage, share] = overload.times != 0 && publisher.holds_run_up()
                                          ? Bottleneck{.kind = Kind::sinks, .share = 1}
                                          : executor.bottleneck().worst();
    overload.share = share;
    if (kind == Kind::stage) {
      overload.cause = executor.meters()[stage].subject();
    } else if (kind == Kind::sinks) {
      const SinkReport sink = publisher.sink_reports().at(publisher.slowest_sink());
      overload.cause = fmt::format("the {} sink to {}", sink.type, sink.destination);
    } else if (kind == Kind::elsewhere) {
      overload.cause = plan.devices.on(Side::accelerator) ? "the link to the GPU and other work between stages"
                                                          : "work between stages, or waiting for a core";
    }
    return overload;
  }

  [[nodiscard]] u64 filled_slots() const {
    const u64 released = executor.counts().released_blocks.get();
    return std::min(executor.counts().taken_blocks.get() - released + ring.waiting(), plan.slots);
  }

  [[nodiscard]] std::vector<StageReport> stages(bool ended) const {
    std::vector<StageReport> reports(plan.catalog.size());
    const auto begin_report = [&](const PlannedStage& stage, size_t index) -> StageReport& {
      return reports[stage.number] = {.name = stage.name,
                                      .type = stage.type,
                                      .form = stage.form,
                                      .latency = executor.meters()[index].summary(),
                                      .reads = stage.reads};
    };
    for (size_t index = 0; index < plan.stages.size(); ++index) {
      const PlannedStage& stage = plan.stages[index];
      StageReport& report = begin_report(stage, index);
      if (stage.transform == nullptr) report.candidates = executor.candidates_of(index);
      if (ended && !executor.totals().stages.empty()) {
        report.figures = executor.totals().stages[index].figures;
        report.flags = executor.totals().stages[index].flags;
      }
      StageStatus status = stage.stage->status();
      report.figures.merge(status.figures);
      report.tables = std::move(status.tables);
      report.dead_frames = status.dead_frames;
      for (const PlannedStage& absorbed : stage.absorbed) {
        begin_report(absorbed, index).fused_with = {stage.name};
        reports[absorbed.number].is_absorbed = true;
        report.fused_with.push_back(absorbed.name);
      }
    }
    for (const PlannedStage& stage : plan.skipped)
      reports[stage.number] = {
          .name = stage.name, .type = stage.type, .skipped_because = stage.skipped_because, .reads = stage.reads};
    return reports;
  }
};

}  // namespace sluice
