// Planning and executing a pipeline, as every front end does it.
#pragma once

#include "sluice/config/load.hpp"
#include "sluice/config/ready_made.hpp"
#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/service.hpp"

namespace sluice {

struct PipelineText {
  std::string path;  // that messages name, and that its paths are relative to
  std::string text;

  // Reads a file, or a ready-made pipeline by its name.
  static PipelineText load(const std::string& name) {
    const std::filesystem::path path = find_pipeline(name);
    return {path, read_pipeline_text(path)};
  }

  // Throws an InputError.
  [[nodiscard]] Value parse() const {
    Mistakes mistakes;
    Value document = parse_document(text, path, mistakes);
    mistakes.throw_if_any();
    return document;
  }
};

// Plans a run that may start services, and checks their keys too. `overrides` are those that the spec was read with.
inline Plan plan_run(PipelineSpec spec, const Overrides& overrides, PlanOptions options = {.warn = log_warning}) {
  Checker check(spec.typed_run, spec.findings);
  for (const ServiceType& service : service_types()) service.check(spec.run, check);
  if (!spec.farm_stages.empty())
    Checker(spec.typed_farm, spec.findings).warn("stages", "only sluice-farm runs the farm's stages");
  options.cpu_only = options.cpu_only || overrides.device == "cpu";
  return make_plan(std::move(spec), options);
}

// Where a library runs the pipelines that it makes. This one is the process itself; a farm and Python are others.
class Runner : Immovable {
 public:
  virtual ~Runner() = default;
  virtual Plan plan(PipelineSpec spec, const PlanOptions& options) { return make_plan(std::move(spec), options); }
  virtual Report execute(Plan& plan, const RunHooks& hooks) { return run_plan(plan, hooks); }
};

}  // namespace sluice
