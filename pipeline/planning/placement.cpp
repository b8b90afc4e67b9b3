#include <fmt/format.h>

#include "sluice/pipeline/planning/steps.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"

namespace sluice {
namespace {

Form form_requested(DeviceChoice choice, const Origin& origin, LazyGpu& gpu) {
  if (choice == DeviceChoice::cpu) return Form::cpu;
  if (!gpu.get().device) {
    throw InputError(origin, fmt::format("device '{}' needs a GPU, and there is none to use: {}. Try --device cpu",
                                         enum_name(choice), gpu.get().why_none));
  }
  return choice == DeviceChoice::gpu ? Form::gpu : Form::hybrid;
}

Form nearest_form(const Stage& stage, Form wanted) {
  if (wanted == Form::hybrid && !stage.has_form(wanted)) wanted = Form::gpu;
  return stage.has_form(wanted) ? wanted : Form::cpu;
}

}  // namespace

void place_stages(const PipelineSpec& spec, const PlanOptions& options, ChooseDevice choose_device, Plan& plan) {
  LazyGpu gpu(options);
  const DeviceChoice choice = options.cpu_only || plan.source_info.stream.table ? DeviceChoice::cpu : spec.run.device;
  const Decision overall =
      choice == DeviceChoice::automatic
          ? choose_device(spec, plan, gpu)
          : Decision{form_requested(choice, spec.typed_run.origin_of("device"), gpu), "as requested"};
  plan.form = overall.form;
  plan.form_reason = overall.reason;
  plan.devices.on(Side::host) = open_cpu();
  plan.edges[0].lent = plan.source_info.lent_bytes > 0;
  plan.edges[0].origin = plan.source_info.lends_on_device ? Side::accelerator : Side::host;

  for (PlannedStage& stage : plan.stages) {
    const DeviceChoice own =
        options.cpu_only ? DeviceChoice::automatic : stage.own_device.value_or(DeviceChoice::automatic);
    const Form wanted = own == DeviceChoice::automatic ? overall.form : form_requested(own, stage.device_origin, gpu);
    stage.form = lacks_gpu_kernels(stage.type) ? Form::cpu : nearest_form(*stage.stage, wanted);
    if (wanted != overall.form) plan.form_reason += fmt::format("; '{}' has its own device", stage.name);
    if (stage.side() == Side::accelerator) plan.devices.on(Side::accelerator) = gpu.get().device;
    for (const PlannedOutput& output : stage.outputs) plan.edges[output.edge].origin = stage.side();
    if (stage.reads_edge(0) && stage.side() == Side::host && plan.source_info.lends_on_device) {
      throw InputError(stage.device_origin,
                       fmt::format("'{}' runs on the CPU, and the source's frames are on the GPU", stage.name));
    }
  }
  if (plan.source_info.lends_on_device && !plan.devices.on(Side::accelerator))
    throw InputError("the source's frames are on the GPU, and no stage runs there");
}

}  // namespace sluice
