// Runs a pipeline with a progress bar, a summary and a report, for `run`, `replay` and the farm.
#include <unistd.h>

#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/cli/summary.hpp"
#include "sluice/tools/common/checkpoint_file.hpp"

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

// Nothing can be appended to a report. So where a run cannot be repeated, its report is kept under a numbered name.
ResultClaim report_claim(const std::filesystem::path& path, const Plan& plan) {
  const bool is_unique = plan.source_info.live || plan.source_info.is_pipe;
  return {.kind = {"a report", R"(\{\s*"version": ?\d+,[^]*"outcome":)", /*may_be_unique=*/true},
          .overwrite = plan.run.overwrite,
          .earlier = is_unique || is_irreplaceable(path) ? Earlier::set_aside : Earlier::replaced,
          .can_be_made_again = !is_unique,
          .warn = log_warning,
          .is_stopping = signal_came};
}

// Under mpirun or srun, `sluice-farm` was probably meant.
void warn_if_one_of_many() {
  const auto variable = [](const char* name) {
    return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  for (const auto& [rank, count] :
       {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, std::pair{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (variable(rank) != "0" || variable(count).empty() || variable(count) == "1") continue;
    return log_warning(
        variable(count) +
        " copies were launched, and each runs the whole pipeline. `sluice-farm run` shares the work out");
  }
}

Plan plan_from(const PipelineArguments& arguments, std::optional<CheckpointFile>& checkpoint) {
  PipelineSpec spec = load_pipeline(arguments.path, arguments.overrides);
  if (arguments.checkpoint) checkpoint.emplace(*arguments.checkpoint).constrain(spec);
  arguments.claim_report(spec.findings.files);
  Plan plan = plan_run(std::move(spec), arguments.overrides, {.warn = log_warning, .allows_bands = true});
  if (checkpoint) checkpoint->adopt(plan);
  return plan;
}

}  // namespace

int Program::run(const PipelineArguments& arguments) {
  warn_if_one_of_many();
  catch_signals();
  std::optional<CheckpointFile> checkpoint;
  Plan plan = plan_from(arguments, checkpoint);
  return run_to_end(plan, arguments, [&](Run& run) {
    if (checkpoint) checkpoint->attach(run, arguments.checkpoint_period);
  });
}

Plan plan_to_check(const PipelineArguments& arguments) {
  std::optional<CheckpointFile> checkpoint;
  return plan_from(arguments, checkpoint);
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
  const RunHooks hooks{.warn = log_warning, .keep_going = keep_going, .note = log_note};
  const auto run = Run::prepare(plan, complete ? complete(hooks) : hooks);
  if (prepare) prepare(*run);
  std::vector<std::unique_ptr<Service>> services = start_services(*run);
  const Report report = run->execute();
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

SLUICE_COMMAND(run, "Run a pipeline") {
  PipelineArguments arguments;
  add_pipeline_options(line, arguments);
  line.parse();
  arguments.pass_on_overwrite();
  line.status = line.program.run(arguments);
}

}  // namespace sluice
