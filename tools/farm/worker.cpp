#include "sluice/tools/farm/worker.hpp"

#include <fmt/format.h>

#include "sluice/config/variables.hpp"
#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/pipeline/system/cores.hpp"
#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/farm/outline.hpp"
#include "sluice/tools/farm/worker_task.hpp"

namespace sluice::farm {
namespace {

// Describes the frames that will be dealt.
class DealtSource final : public Source {
 public:
  explicit DealtSource(const Job& job) : info_{.stream = job.stream, .format = "dealt", .live = job.is_live} {}

  void declare(Parameters& /*parameters*/) override {}
  std::optional<SourceInfo> plan(Checker& /*check*/) override { return info_; }
  void produce(BlockWriter& /*writer*/) override {}

 private:
  SourceInfo info_;
};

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
      if (message.subject == Subject::job) take_job(unpack<Job>(message.body));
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
    Reading reading;
    try {
      const Value document = as_seen_here(draft, /*has_variables=*/true);
      if (const Value* source = document.find("source")) reading.source = source->spelling();
      if (const Value* stages = document.find("stages")) reading.stages = stages->spelling();
    } catch (const std::exception&) {
      reading.failure = Failure::of_current_exception();
    }
    transport_.send(kCollectorRank, Subject::reading, pack(reading));
  }

  [[nodiscard]] PipelineSpec spec_for(const Job& job) const {
    Value document = as_seen_here(job.document, job.has_variables);
    const bool is_dealt = job.cut == Cut::dealt_blocks;
    std::erase_if(document.items, [&](const Value& section) {
      return (section.key == "source" && is_dealt) || (section.key == "sinks" && job.cut != Cut::own_inputs);
    });
    PipelineSpec spec = read_spec(document, {}, is_dealt ? std::make_unique<DealtSource>(job) : nullptr);
    spec.farm_stages.clear();
    spec.run.monitor.clear();
    std::erase_if(spec.sinks, [](const Configured<Sink>& sink) { return !stays_on_rank(sink.component.get()); });
    for (const u32 number : job.stages_to_relay) spec.stages.at(number).settings.publish = true;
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

  std::unique_ptr<WorkerTask> prepare(const Job& job, Plan& plan) {
    if (job.is_only_checked) return nullptr;
    if (job.cut == Cut::own_inputs) return prepare_to_run_own_input(transport_, job, plan);
    return job.cut == Cut::dealt_blocks ? prepare_to_take_deals(transport_, plan)
                                        : prepare_to_read_ranges(transport_, job, plan);
  }

  void take_job(const Job& job) {
    Readiness ready;
    std::optional<Plan> plan;
    std::unique_ptr<WorkerTask> task;
    try {
      plan = plan_run(spec_for(job), own_,
                      {.warn = [&](const std::string& warning) { ready.warnings.push_back(warning); }});
      transport_.set_wait(plan->farm.wait);
      describe(*plan, job, ready);
      task = prepare(job, *plan);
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

}  // namespace

void work_for_collector(MpiTransport& transport, const Overrides& own) {
  Worker(transport, own).serve();
}

}  // namespace sluice::farm
