#include "sluice/tools/farm/farm.hpp"

#include <set>

#include "sluice/config/load.hpp"
#include "sluice/config/variables.hpp"
#include "sluice/pipeline/plugins/stamp.hpp"
#include "sluice/tools/cli/option_values.hpp"
#include "sluice/tools/cli/running.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/cli/summary.hpp"
#include "sluice/tools/farm/gpu_binding.hpp"
#include "sluice/tools/farm/outline.hpp"
#include "sluice/tools/farm/range_log.hpp"
#include "sluice/tools/farm/worker.hpp"

namespace sluice::farm {
namespace {

// All but --device, --block and --set run.KEY=VALUE.
std::vector<std::string> shared_among(std::span<const std::string> arguments) {
  std::vector<std::string> shared;
  for (size_t at = 0; at < arguments.size(); ++at) {
    std::string option = arguments[at];
    if ((option == "--device" || option == "--block" || option == "--set") && at + 1 < arguments.size())
      option += "=" + arguments[++at];
    if (!option.starts_with("--device=") && !option.starts_with("--block=") && !option.starts_with("--set=run."))
      shared.push_back(std::move(option));
  }
  return shared;
}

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

// A launcher may signal any one rank.
std::jthread pass_on_signal(MpiTransport& post) {
  drain_on_signal();
  return std::jthread([&post](const std::stop_token& stop) {
    while (!stop.stop_requested() && !signal_came()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (signal_came()) post.send(kCollectorRank, Subject::signal);
  });
}

}  // namespace

bool Farm::join(const Overrides& own) {
  Hello hello{SLUICE_VERSION " " + std::string(kCoreStamp.headers.data()), shared_among(arguments_), host_name(),
              own.device == "cpu" ? "" : take_local_gpu(), core_mask()};
  catch_signals(/*user_signal_too=*/true);
  MpiTransport& post = post_.emplace();
  post.send(kCollectorRank, Subject::hello, pack(hello));
  if (post.rank() != kCollectorRank) {
    const std::jthread watch = pass_on_signal(post);
    work_for_collector(post, own);
    return false;
  }
  worker_ = std::jthread([&post, own] { work_for_collector(post, own); });
  meet_ranks();
  return true;
}

void Farm::meet_ranks() {
  hellos_ = gather<Hello>(*post_, Subject::hello, wait_);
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
}

Farm::Inputs Farm::inputs_of(Value draft, const PipelineSpec& spec) {
  spec.findings.mistakes.throw_if_any();
  post_->send_to_all(Subject::draft, pack(draft));
  const std::vector<Reading> readings = gather<Reading>(*post_, Subject::reading, wait_);
  const auto differ = [&](std::string Reading::* section) {
    return std::ranges::any_of(readings,
                               [&](const Reading& reading) { return reading.*section != readings[0].*section; });
  };
  const FarmInputs typed = spec.farm.inputs;
  const Value* source = draft.find("source");
  const bool seem_own =
      !spec.farm_stages.empty() || (source != nullptr && names_rank(*source)) || differ(&Reading::source);
  if (typed == FarmInputs::own) return Inputs::own;
  if (typed == FarmInputs::automatic && seem_own) {
    if (!differ(&Reading::source)) return readings.size() == 1 ? Inputs::own : Inputs::own_yet_alike;
    return names_rank(*source) ? Inputs::own : Inputs::own_by_environment;
  }
  if (!spec.farm_stages.empty())
    throw InputError(
        spec.typed_farm.origin_of("stages"),
        "stages: they need ranks with inputs of their own; with a shared one, list them with the pipeline's");
  if (differ(&Reading::stages))
    throw InputError(draft.find("stages")->origin, "stages: they differ between ranks, which share one input");
  return Inputs::shared;
}

int Farm::lead(const PipelineArguments& arguments, bool is_only_checked) {
  if (!join(arguments.overrides)) return kExitDone;
  Draft draft = load_draft(arguments.path, arguments.overrides);
  Job job{.document = draft.document, .has_variables = true, .is_only_checked = is_only_checked};
  PipelineSpec spec = read_draft(std::move(draft), {kCollectorRank, post_->ranks()});
  wait_ = spec.farm.wait;
  const Inputs inputs = inputs_of(job.document, spec);
  const bool is_own = inputs != Inputs::shared;
  if (is_own) {
    job.cut = Cut::own_inputs;
    spec.ranks = post_->ranks();
    refuse_dumps_across_ranks(spec);
    std::erase_if(spec.sinks, [](const Configured<Sink>& sink) { return stays_on_rank(sink.component.get()); });
  }
  std::optional<RangeLog> log;
  if (arguments.checkpoint) {
    log.emplace(*arguments.checkpoint, read_option<Duration>("--checkpoint-every", arguments.checkpoint_period));
    log->claim_files(spec.findings);
  }

  std::set<std::string> warned;
  const auto warn_once = [&](const std::string& warning) {
    if (warned.insert(warning).second) print_warning(warning);
  };
  Plan plan =
      plan_from(std::move(spec), arguments, PlanOptions{.warn = warn_once, .cpu_only = true, .resize = [&](Plan& made) {
                                                          size_for_collector(made, post_->ranks(), is_own);
                                                        }});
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
  FarmJob engagement(*post_, hellos_, plan, std::move(job), log ? &*log : nullptr, warn_once);
  if (!is_only_checked)
    return run_to_end(plan, arguments, {}, [&](RunHooks hooks) { return engagement.complete(std::move(hooks)); });
  print_out(format_farm(engagement.report(), /*has_run=*/false));
  return kExitDone;
}

Plan Farm::plan(PipelineSpec spec, const PlanOptions& options) {
  const auto resize = [&](Plan& made) { size_for_collector(made, post_->ranks(), /*has_own_inputs=*/false); };
  return make_plan(std::move(spec), {.warn = options.warn, .cpu_only = true, .resize = resize});
}

Report Farm::execute(Plan& plan, const RunHooks& hooks) {
  wait_ = plan.farm.wait;
  FarmJob engagement(*post_, hellos_, plan, {.document = plan.document}, nullptr, hooks.warn);
  Report report = run_plan(plan, engagement.complete(hooks));
  if (engagement.was_signalled()) throw std::runtime_error("a rank was signalled to stop");
  return report;
}

void Farm::leave(int status) {
  if (!worker_.joinable()) return;
  post_->send_to_all(Subject::dismissal);
  constexpr Duration kTimeToTidyUp = std::chrono::seconds(1);
  for (u64 count = 0; count < post_->ranks();) {
    const std::optional<Message> letter = post_->for_collector().take(wait_ + kTimeToTidyUp);
    if (!letter) {
      print_warning(fmt::format("{} did not answer at the end, so the launcher is asked to end the job",
                                counted(post_->ranks() - count, "rank")));
      post_->abort(status);
    }
    count += letter->subject == Subject::farewell ? 1 : 0;
  }
}

}  // namespace sluice::farm
