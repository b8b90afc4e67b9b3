#include "sluice/tools/farm/farm.hpp"

#include "sluice/pipeline/observations.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/plugins/stamp.hpp"
#include "sluice/tools/farm/farm_job.hpp"
#include "sluice/tools/farm/gpu_binding.hpp"
#include "sluice/tools/farm/worker.hpp"

namespace sluice::farm {
namespace {

void refuse_dumps_across_ranks(const PipelineSpec& spec) {
  for (const Configured<Sink>& sink : spec.sinks) {
    const Value* triggers = keeps_frames(sink.component.get()) ? sink.typed.map.find("on") : nullptr;
    for (const StageSpec& stage : spec.farm_stages) {
      const std::string& name = stage.settings.name;
      if (triggers != nullptr &&
          (triggers->text == name || std::ranges::count(triggers->items, name, &Value::text) != 0))
        throw InputError(triggers->origin,
                         "on: a rank dumps its own frames, and does not hear of the farm's stage '" + name + "'");
    }
  }
}

// Turns a rank's spec into the collector's, where ranks have their own inputs. The ranks' stages are relayed, with the
// rank as their last axis, and the farm's stages read those.
void relay_own_stages(PipelineSpec& spec, u64 ranks) {
  refuse_dumps_across_ranks(spec);
  std::erase_if(spec.sinks, [](const Configured<Sink>& sink) { return stays_on_rank(sink.component.get()); });
  spec.amended_stages = spec.stages.size();
  spec.amend = [ranks](PipelineSpec& planned, Plan& plan) {
    const std::string& axis = planned.farm.axis;
    // The collector has read one rank's header, and the others may look elsewhere.
    if (plan.source_info.observations) plan.source_info.observations->forget_headers_pointings();
    for (PlannedStage& stage : plan.stages) {
      stage.is_relayed = true;
      if (stage.transform != nullptr) continue;
      std::vector<Axis>& axes = plan.catalog[stage.number].axes;
      if (std::ranges::count(axes, axis, &Axis::name) != 0) {
        Checker(planned.typed_farm, planned.findings)
            .refuse("axis", fmt::format("the candidates of '{}' have an axis '{}' already", stage.name, axis));
      }
      axes.push_back({.name = axis, .length = ranks});
    }
  };
  for (StageSpec& stage : std::exchange(spec.farm_stages, {})) {
    if (stage.component && dynamic_cast<Sifter*>(stage.component.get()) == nullptr) {
      stage.component.reset();
      Checker(stage.typed, spec.findings)
          .refuse("type", "it reads samples, which stay on their ranks; a farm's stages read candidates");
    }
    spec.stages.push_back(std::move(stage));
  }
}

}  // namespace

bool Farm::join(std::vector<std::string> shared_arguments, std::string gpu, const Overrides& own) {
  Hello hello{SLUICE_VERSION " " + std::string(kCoreStamp.headers.data()), std::move(shared_arguments), host_name(),
              std::move(gpu), core_mask()};
  MpiTransport& transport = transport_.emplace();
  transport.send(kCollectorRank, Subject::hello, pack(hello));
  if (transport.rank() != kCollectorRank) return false;
  worker_ = std::jthread([&transport, own] { Worker(transport, own).serve(); });
  hellos_ = gather<Hello>(*transport_, Subject::hello, wait_);
  for (u64 rank = 0; rank < hellos_.size(); ++rank) {
    if (hellos_[rank].build != hellos_[0].build)
      throw InputError(fmt::format("rank {} on {} runs another build of Sluice than rank 0", rank, hellos_[rank].host));
    if (hellos_[rank].arguments != hellos_[0].arguments) {
      throw InputError(fmt::format(
          "rank {} has other arguments than rank 0. Only --device, --block and --set run.KEY may differ; for the rest, "
          "write ${{rank}} or an environment variable in the value",
          rank));
    }
  }
  return true;
}

void Farm::work(const Overrides& own, bool (*is_signalled)()) {
  // A launcher may signal any one rank, and the collector must stop them all.
  const std::jthread watch([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && !is_signalled()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (is_signalled()) transport_->send(kCollectorRank, Subject::signal);
  });
  Worker(*transport_, own).serve();
  // Open MPI's launcher can crash or hang if the job is aborted while a rank waits in MPI_Finalize.
  while (transport_->for_worker().take().subject != Subject::all_have_quit) {
  }
}

Farm::Inputs Farm::inputs_of(Value draft, const PipelineSpec& spec) {
  spec.findings.mistakes.throw_if_any();
  transport_->send_to_all(Subject::draft, pack(draft));
  const std::vector<Expansion> expansions = gather<Expansion>(*transport_, Subject::expansion, wait_);
  raise_first_failure(expansions);
  const auto differ = [&](std::string Expansion::* section) {
    return std::ranges::any_of(
        expansions, [&](const Expansion& expansion) { return expansion.*section != expansions[0].*section; });
  };
  const FarmInputs typed = spec.farm.inputs;
  const bool is_by_rank = names_rank(member_of(draft, "source"));
  const bool seem_own = !spec.farm_stages.empty() || is_by_rank || differ(&Expansion::source);
  if (typed == FarmInputs::own) return Inputs::own;
  if (typed == FarmInputs::automatic && seem_own) {
    if (!differ(&Expansion::source)) return expansions.size() == 1 ? Inputs::own : Inputs::own_yet_alike;
    return is_by_rank ? Inputs::own : Inputs::own_by_environment;
  }
  if (!spec.farm_stages.empty())
    throw InputError(
        spec.typed_farm.origin_of("stages"),
        "stages: they need ranks with inputs of their own; with a shared one, list them with the pipeline's");
  if (differ(&Expansion::stages))
    throw InputError(draft.find("stages")->origin, "stages: they differ between ranks, which share one input");
  return Inputs::shared;
}

void Farm::lead(Request request, const Use& use) {
  Job job{.document = request.draft.document, .has_variables = true, .is_only_checked = request.is_only_checked};
  PipelineSpec spec = read_draft(std::move(request.draft), {kCollectorRank, transport_->ranks()});
  wait_ = spec.farm.wait;
  const Inputs inputs = inputs_of(job.document, spec);
  const bool is_own = inputs != Inputs::shared;
  if (is_own) job.cut = Cut::own_inputs;
  if (is_own) relay_own_stages(spec, transport_->ranks());
  std::optional<RangeLog> log;
  if (request.checkpoint) log.emplace(*request.checkpoint, request.checkpoint_period).claim_files(spec.findings);
  request.claim_files(spec);

  std::set<std::string> warned;
  const auto warn_once = [&](const std::string& warning) {
    if (warned.insert(warning).second) log_warning(warning);
  };
  const auto resize = [&](Plan& made) { size_for_collector(made, transport_->ranks(), is_own); };
  Plan plan = plan_run(std::move(spec), {}, {.warn = warn_once, .cpu_only = true, .resize = resize});
  // Live ranks on different hosts may well listen alike, but one file would be searched over and over.
  if (plan.source_info.can_be_read_again && inputs == Inputs::own_yet_alike) {
    throw InputError(
        plan.document.find("source")->origin,
        "the farm's stages compare ranks, and all would read the same input; put ${rank} in its name, or if "
        "each host has other data under it, set farm.inputs to own");
  }
  if (plan.source_info.can_be_read_again && inputs == Inputs::own_by_environment)
    warn_once(
        "the ranks' sources differ, so each searches all of its own; if they are copies, set farm.inputs to shared");
  FarmJob farm_job(*transport_, hellos_, plan, std::move(job), log ? &*log : nullptr, warn_once);
  use(plan, farm_job.report(), std::bind_front(&FarmJob::complete, &farm_job));
}

Plan Farm::plan(PipelineSpec spec, const PlanOptions& options) {
  const auto resize = [&](Plan& made) { size_for_collector(made, transport_->ranks(), /*has_own_inputs=*/false); };
  return make_plan(std::move(spec), {.warn = options.warn, .cpu_only = true, .resize = resize});
}

Report Farm::execute(Plan& plan, const RunHooks& hooks) {
  wait_ = plan.farm.wait;
  FarmJob farm_job(*transport_, hellos_, plan, {.document = plan.document}, nullptr, hooks.warn);
  Report report = run_plan(plan, farm_job.complete(hooks));
  if (farm_job.was_signalled()) throw std::runtime_error("a rank was signalled to stop");
  return report;
}

void Farm::leave(int status) {
  if (!worker_.joinable()) return;
  transport_->send_to_all(Subject::quit);
  constexpr Duration kTimeToTidyUp = std::chrono::seconds(1);
  for (u64 count = 0; count < transport_->ranks();) {
    const std::optional<Message> message = transport_->for_collector().take(wait_ + kTimeToTidyUp);
    if (!message) {
      log_warning(fmt::format("{} did not answer at the end, so the launcher is asked to end the job",
                              counted(transport_->ranks() - count, "rank")));
      transport_->abort(status);
    }
    count += message->subject == Subject::has_quit ? 1 : 0;
  }
  transport_->send_to_all(Subject::all_have_quit);
}

}  // namespace sluice::farm
