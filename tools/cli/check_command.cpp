#include <utility>

#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/summary.hpp"

namespace sluice {
namespace {

constexpr size_t kMostFieldsNamed = 8;  // so that the table fits a terminal

std::string describe_frames(const Plan& plan, u64 frames) {
  if (frames >= kUnbounded - 1) return "to the end";
  const std::optional<Coordinate>& time = plan.source_info.stream.axes[0].coordinate;
  if (frames == 0 || !time || time->unit.empty()) return counted(frames, "frame");
  return fmt::format("{} ({:g} {})", counted(frames, "frame"), static_cast<double>(frames) * time->step, time->unit);
}

std::string describe_output(const Plan& plan, const PlannedStage& stage) {
  if (stage.transform != nullptr) return plan.edges[stage.output].stream.describe();
  const Schema& schema = plan.catalog[stage.number];
  std::vector<std::string> names;
  for (const Field& field : schema.fields) {
    if (!field.is_hidden) names.push_back(field.name);
  }
  names.erase(std::unique(names.begin(), names.end()), names.end());  // the items of a list
  if (const size_t count = names.size(); count > kMostFieldsNamed) {
    names.resize(kMostFieldsNamed / 2);
    names.push_back(fmt::format("and {} more", count - names.size()));
  }
  return fmt::format("{}candidates ({})", schema.published ? "" : "unpublished ", fmt::join(names, ", "));
}

}  // namespace

int Program::check(const PipelineArguments& arguments) {
  const Plan plan = plan_to_check(arguments);
  const StreamInfo& stream = plan.source_info.stream;
  std::vector<std::vector<std::string>> stages{
      {"stage", "type", "input", "output", "device", "look-ahead", "budget", "memory"},
      {"source", plan.source_info.format, "", stream.describe(), "", "", "", format_bytes(plan.source_memory)}};
  for (const PlannedStage& stage : plan.stages) {
    const bool sifts = stage.sifter != nullptr;
    const u64 lookahead = sifts ? plan.catalog[stage.number].lookahead : plan.lookahead_of(stage);
    std::string input = sifts ? fmt::format("{}", fmt::join(stage.reads, ", ")) : plan.edges[stage.input].name;
    for (const PlannedStage& absorbed : stage.absorbed) {
      stages.push_back({absorbed.name, absorbed.type, std::exchange(input, absorbed.name),
                        describe_output(plan, absorbed), enum_name(absorbed.form) + ", fused with " + stage.name});
    }
    stages.push_back({stage.name, stage.type, input, describe_output(plan, stage), enum_name(stage.form),
                      describe_frames(plan, lookahead), stage.budget.limit ? format_duration(*stage.budget.limit) : "-",
                      format_bytes(stage.memory)});
  }
  for (const PlannedStage& stage : plan.skipped)
    stages.push_back({stage.name, stage.type, "", "skipped: " + stage.skipped_because});
  const std::string gpu_memory =
      plan.devices.on(Side::accelerator) ? ", " + format_bytes(plan.memory.on(Side::accelerator)) + " on the GPU" : "";
  std::vector<std::vector<std::string>> totals{
      {"device", fmt::format("{} on {} ({})", enum_name(plan.form), plan.consumer().name(), plan.form_reason)},
      {"frames", stream.frames() == kUnbounded ? "as many as come" : with_commas(stream.frames())},
      {"block", fmt::format("up to {}, {}; {} slots, {} in flight", describe_frames(plan, plan.block_frames),
                            format_bytes(plan.block_frames * stream.frame_bytes()), plan.slots, plan.lanes)},
      {"threads", fmt::format("{} for CPU kernels; waiting is {}", plan.kernel_threads(), enum_name(plan.run.wait))},
      {"memory", format_bytes(plan.memory.on(Side::host)) + " on the host" + gpu_memory},
      {"budget", plan.budget.limit ? fmt::format("{} end to end; on a miss, {}", format_duration(*plan.budget.limit),
                                                 enum_name(plan.budget.on_miss))
                                   : "none"}};
  if (plan.sink_memory != 0) totals.push_back({"dumps", format_bytes(plan.sink_memory) + " of the host memory"});
  for (const PlannedStage& stage : plan.stages) {
    if (stage.needs.tallies != 0) continue;  // its figures come from a run
    for (const auto& [name, value] : stage.stage->figures({}))
      totals.push_back({stage.name, describe_figure(name, value, 6)});
  }
  print_out(format_table(stages, 5) + "\n" + format_table(totals, 2));
  return kExitDone;
}

SLUICE_COMMAND(check, "Validate a pipeline, and show how it would run") {
  PipelineArguments arguments;
  add_pipeline_options(line, arguments);
  line.add_plugins();
  line.parse();
  line.status = line.program.check(arguments);
}

}  // namespace sluice
