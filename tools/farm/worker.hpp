// Does the collector's jobs until it is told to quit. Of its own options it takes those that may differ between ranks.
#pragma once

#include "sluice/config/variables.hpp"
#include "sluice/pipeline/control/stand_in_source.hpp"
#include "sluice/pipeline/observations.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/farm/deal_worker.hpp"
#include "sluice/tools/farm/outline.hpp"
#include "sluice/tools/farm/own_input_worker.hpp"
#include "sluice/tools/farm/range_worker.hpp"

namespace sluice::farm {

class Worker {
 public:
  Worker(MpiTransport& transport, const Overrides& own)
      : transport_(transport), own_{.device = own.device, .block = own.block} {
    std::ranges::copy_if(own.settings, std::back_inserter(own_.settings),
                         [](const std::string& setting) { return setting.starts_with("run."); });
  }

  void serve() {
    for (Message message; (message = transport_.for_worker().take()).subject != Subject::quit;) {
      if (message.subject == Subject::draft) read_draft(unpack<Value>(message.body));
      if (message.subject != Subject::job) continue;
      const auto job = unpack<Job>(message.body);
      if (job.cut == Cut::time_ranges) take_job<RangeWorker>(job);
      if (job.cut == Cut::dealt_blocks) take_job<DealWorker>(job);
      if (job.cut == Cut::own_inputs) take_job<OwnInputWorker>(job);
    }
    transport_.send(kCollectorRank, Subject::has_quit);
  }

 private:
  [[nodiscard]] Value as_seen_here(Value document, bool has_variables) const {
    Mistakes mistakes;
    apply_overrides(document, own_, mistakes);
    if (has_variables) replace_variables(document, {transport_.rank(), transport_.ranks()}, mistakes);
    mistakes.throw_if_any();
    return document;
  }

  void read_draft(const Value& draft) {
    Expansion expansion;
    try {
      const Value document = as_seen_here(draft, /*has_variables=*/true);
      expansion = {.source = member_of(document, "source").spelling(),
                   .stages = member_of(document, "stages").spelling()};
    } catch (const std::exception&) {
      expansion.failure = Failure::of_current_exception();
    }
    transport_.send(kCollectorRank, Subject::expansion, pack(expansion));
  }

  [[nodiscard]] PipelineSpec spec_for(const Job& job) const {
    Value document = as_seen_here(job.document, job.has_variables);
    const bool is_dealt = job.cut == Cut::dealt_blocks;
    std::erase_if(document.items, [&](const Value& section) {
      return (section.key == "source" && is_dealt) || (section.key == "sinks" && job.cut != Cut::own_inputs);
    });
    const SourceInfo dealt{.stream = job.stream, .format = "dealt", .live = job.is_live};
    PipelineSpec spec = read_spec(document, {}, is_dealt ? std::make_unique<StandInSource>(dealt) : nullptr);
    spec.farm_stages.clear();
    spec.run.monitor.clear();
    spec.run.annotate = false;  // the collector does that
    std::erase_if(spec.sinks, [](const Configured<Sink>& sink) { return !stays_on_rank(sink.component.get()); });
    spec.amended_stages = spec.stages.size();
    spec.amend = [relayed = job.stages_to_relay, finders = job.finders_of_vetoes, is_dealt](PipelineSpec& /*spec*/,
                                                                                            Plan& plan) {
      if (plan.source_info.observations) plan.source_info.observations->is_reported_elsewhere = !is_dealt;
      for (PlannedStage& stage : plan.stages) {
        if (std::ranges::count(relayed, stage.number) != 0) plan.catalog[stage.number].published = true;
        if (std::ranges::count(finders, stage.number) != 0) stage.veto_cells.emplace();
      }
    };
    share_machine(job, spec);
    return spec;
  }

  // One rank keeps a GPU's link busy, and the others are more use on their cores, unless the search is heavy.
  static void share_machine(const Job& job, PipelineSpec& spec) {
    const auto wants_gpu = [](const StageSpec& stage) {
      return stage.component && stage.component->preference() != Preference::none;
    };
    if (spec.run.device == DeviceChoice::automatic && !job.is_first_on_gpu &&
        std::ranges::none_of(spec.stages, wants_gpu))
      spec.run.device = DeviceChoice::cpu;
    if (!spec.run.threads && job.ranks_on_cores > 1)
      spec.run.threads = std::max<u64>(usable_cores() / job.ranks_on_cores, 1);
  }

  static void describe(const Plan& plan, const Job& job, Readiness& ready) {
    ready.form = plan.form;
    ready.form_reason = plan.form_reason;
    ready.hardware = plan.consumer().name();
    ready.threads = plan.threads();
    for (const PlannedStage& stage : plan.stages) {
      ready.stage_forms[stage.name] = stage.form;
      for (const PlannedStage& absorbed : stage.absorbed) ready.stage_forms[absorbed.name] = absorbed.form;
      const std::string device = plan.devices.on(stage.side())->name();
      if (stage.stage->preference() == Preference::per_device && !ready.kind.ends_with(device))
        ready.kind += (ready.kind.empty() ? "" : " and ") + device;
    }
    ready.outline = job.cut == Cut::own_inputs ? outline_of_candidates(plan) : outline_of_input(plan);
    for (const FileUse& use : plan.files) {
      if (use.written) ready.files_written.push_back(std::filesystem::absolute(use.path).lexically_normal());
    }
  }

  // A Task's constructor claims all that the work needs, or throws. Its work() goes on until the job ends, or it has
  // told the collector of a failure.
  template <class Task>
  void take_job(const Job& job) {
    Readiness ready;
    std::optional<Plan> plan;
    std::optional<Task> task;
    try {
      plan = plan_run(spec_for(job), own_,
                      {.warn = [&](const std::string& warning) { ready.warnings.push_back(warning); }});
      transport_.set_wait(plan->farm.wait);
      describe(*plan, job, ready);
      if (!job.is_only_checked) task.emplace(transport_, job, *plan);
    } catch (const std::exception&) {
      ready.failure = Failure::of_current_exception();
    }
    transport_.send(kCollectorRank, Subject::readiness, pack(ready));
    if (!task) return;
    if (job.cut != Cut::own_inputs) pin_thread(plan->run.cores, RunSettings::executor);
    task->work();
  }

  MpiTransport& transport_;
  Overrides own_;
};

}  // namespace sluice::farm
