#include <fmt/format.h>

#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {
namespace {

// The CPU is through this much before a GPU has started.
constexpr u64 kShortInput = u64{256} << 20U;

// Looks for a GPU only when asked, and once: starting one takes a third of a second.
class LazyGpu {
 public:
  explicit LazyGpu(const PlanOptions& options) : options_(options) {}

  const GpuSearch& get() {
    if (!search_) search_ = options_.find_gpu();
    return *search_;
  }

 private:
  const PlanOptions& options_;
  std::optional<GpuSearch> search_;
};

struct Decision {
  Form form;
  std::string reason;
};

Decision decide(DeviceChoice choice, const Origin& origin, const SourceInfo& source, LazyGpu& gpu) {
  if (choice == DeviceChoice::cpu) return {Form::cpu, "as requested"};
  if (choice != DeviceChoice::automatic) {
    if (!gpu.get().device) {
      throw InputError(origin, fmt::format("device '{}' needs a GPU, and there is none to use: {}. Try --device cpu",
                                           enum_name(choice), gpu.get().why_none));
    }
    return {choice == DeviceChoice::gpu ? Form::gpu : Form::hybrid, "as requested"};
  }
  if (!source.live && saturating_mul(source.stream.frames(), source.stream.frame_bytes()) < kShortInput) {
    return {Form::cpu, "auto: the input is too short to repay starting a GPU"};
  }
  if (!gpu.get().device) return {Form::cpu, "auto: no GPU, as " + gpu.get().why_none};
  return {Form::hybrid, "auto: there is a GPU"};
}

Form nearest_form(const Stage& stage, Form wanted) {
  if (wanted == Form::hybrid && !stage.has_form(wanted)) wanted = Form::gpu;
  return stage.has_form(wanted) ? wanted : Form::cpu;
}

}  // namespace

void place_stages(const PipelineSpec& spec, const PlanOptions& options, Plan& plan) {
  LazyGpu gpu(options);
  const Value* typed = spec.typed_run.map.find("device");
  const Decision overall = decide(options.cpu_only ? DeviceChoice::cpu : spec.run.device,
                                  typed != nullptr ? typed->origin : Origin{}, plan.source_info, gpu);
  plan.form = overall.form;
  plan.form_reason = overall.reason;
  plan.devices.on(Side::host) = open_cpu();

  for (PlannedStage& stage : plan.stages) {
    Form wanted = overall.form;
    if (stage.own_device && !options.cpu_only)
      wanted = decide(*stage.own_device, stage.device_origin, plan.source_info, gpu).form;
    stage.form = nearest_form(*stage.stage, wanted);
    if (wanted != overall.form) plan.form_reason += fmt::format("; '{}' has its own device", stage.name);
    if (stage.side() == Side::accelerator) plan.devices.on(Side::accelerator) = gpu.get().device;
    if (stage.transform != nullptr) plan.edges[stage.output].origin = stage.side();
  }
  const bool any_hybrid = std::ranges::find(plan.stages, Form::hybrid, &PlannedStage::form) != plan.stages.end();
  if (spec.run.device == DeviceChoice::automatic && plan.form == Form::hybrid && !any_hybrid) plan.form = Form::gpu;
}

}  // namespace sluice
