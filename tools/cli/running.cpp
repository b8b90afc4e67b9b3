#include "sluice/tools/cli/running.hpp"

#include <unistd.h>

#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/service.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/cli/summary.hpp"

namespace sluice {
namespace {

int exit_status(Outcome outcome) {
  switch (outcome) {
    case Outcome::done: return kExitDone;
    case Outcome::bad_input: return kExitBadInput;
    case Outcome::budget_broken: return kExitBudgetBroken;
    case Outcome::failed: break;
  }
  return kExitFailure;
}

// A report cannot be added to, so that of a run that cannot be repeated is kept under a numbered name.
ResultClaim report_claim(const std::filesystem::path& path, const Plan& plan) {
  const bool is_unique = plan.source_info.live || plan.source_info.is_pipe;
  return {.kind = {"a report", R"(\{\s*"version": ?\d+,[^]*"outcome":)"},
          .overwrite = plan.run.overwrite,
          .earlier = is_unique || is_irreplaceable(path) ? Earlier::set_aside : Earlier::replaced,
          .can_be_made_again = !is_unique,
          .warn = print_warning,
          .is_stopping = signal_came};
}

}  // namespace

Plan plan_from(PipelineSpec spec, const PipelineArguments& arguments, std::optional<PlanOptions> options) {
  if (arguments.report) spec.findings.files.push_back({*arguments.report, {"--report"}, /*written=*/true});
  Checker check(spec.typed_run, spec.findings);
  for (const ServiceType& service : service_types()) service.check(spec.run, check);
  if (!spec.farm_stages.empty() && !spec.ranks)
    Checker(spec.typed_farm, spec.findings).warn("stages", "only sluice-farm runs the farm's stages");
  if (!options) options = {.warn = print_warning};
  options->cpu_only = options->cpu_only || arguments.overrides.device == "cpu";
  return make_plan(std::move(spec), *options);
}

int run_to_end(Plan& plan, const PipelineArguments& arguments, const std::function<void(Run&)>& prepare,
               const std::function<RunHooks(RunHooks)>& complete) {
  std::optional<ResultFile> report_file;
  if (arguments.report) report_file.emplace(*arguments.report, report_claim(*arguments.report, plan));
  // A bar would garble candidates that are printed on the same terminal.
  const bool prints_on_terminal = plan.writes_standard_output && isatty(STDOUT_FILENO) != 0;
  const bool wants_bar = !arguments.quiet && !prints_on_terminal;

  drain_on_signal();
  const auto keep_going = [&](const Progress& progress) {
    if (wants_bar) show_progress(progress);
    return !signal_came();
  };
  const auto note = [](const std::string& message) { print_note(message + "\n"); };
  const RunHooks hooks{.warn = print_warning, .keep_going = keep_going, .note = note};
  Run run(plan, complete ? complete(hooks) : hooks);
  if (prepare) prepare(run);
  std::vector<std::unique_ptr<Service>> services = start_services(run);
  const Report report = run.execute();
  services.clear();
  // The report comes first, since standard error may have stalled.
  std::string report_failure;
  try {
    if (report_file) report_file->write_whole(report.to_json());
  } catch (const WriteError& error) {
    report_failure = error.what();
  }
  print_note(arguments.quiet ? "" : format_summary(report));
  if (report.outcome != Outcome::done) print_error(report.cause);
  if (report_failure.empty()) return exit_status(report.outcome);
  print_error(report_failure);
  return kExitFailure;
}

}  // namespace sluice
