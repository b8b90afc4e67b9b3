#include "sluice/tools/cli/running.hpp"

#include <unistd.h>

#include "sluice/stages/io/output_file.hpp"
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
  const auto report_file = arguments.report ? std::make_unique<OutputFile>(*arguments.report) : nullptr;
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
  print_note(arguments.quiet ? "" : format_summary(report));
  if (report.outcome != Outcome::done) print_error(report.cause);
  if (report_file) {
    report_file->begin();
    report_file->write(report.to_json());
  }
  return exit_status(report.outcome);
}

}  // namespace sluice
