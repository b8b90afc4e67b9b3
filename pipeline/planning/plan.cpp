#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {

Plan make_plan(PipelineSpec spec, const PlanOptions& options) {
  Plan plan;
  if (spec.source.component) {
    Checker check(spec.source.typed, spec.findings);
    if (std::optional<SourceInfo> info = spec.source.component->plan(check)) {
      plan.source_info = std::move(*info);
      plan.edges.push_back({.stream = plan.source_info.stream});
    }
    plan.source = std::move(spec.source.component);
  }
  plan_graph(spec, plan);
  for (Configured<Sink>& sink : spec.sinks) {
    if (!sink.component) continue;
    Checker check(sink.typed, spec.findings);
    sink.component->plan(check);
    plan.sinks.push_back(std::move(sink.component));
  }
  check_file_uses(spec.findings);
  if (spec.findings.mistakes.size() == 0 && !plan.sinks.empty() &&
      std::ranges::none_of(plan.catalog, &Schema::published)) {
    spec.findings.warnings.emplace_back("no detector publishes, so there will be no candidates");
  }
  for (const std::string& warning : spec.findings.warnings) options.warn(warning);
  spec.findings.mistakes.throw_if_any();

  plan.budget = {spec.run.budget, spec.run.on_miss};
  plan.writes_standard_output =
      std::ranges::any_of(spec.findings.files, [](const FileUse& use) { return use.written && use.path == "-"; });
  place_stages(spec, options, plan);
  size_buffers(spec, plan);
  return plan;
}

}  // namespace sluice
