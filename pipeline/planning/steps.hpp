// The steps of planning a pipeline, in order.
#pragma once

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

// Resolves inputs, orders the stages, and has each describe its output. With no source edge, it checks what it can.
void plan_graph(PipelineSpec& spec, Plan& plan);

// The parts of plan_graph() that concern one stage.

// Before the stage's plan(): tells it what its side inputs are.
void describe_sides(const Plan& plan, PlannedStage& stage, u64 main_stride);
// Once its reach is known: makes it wait for its side inputs, and works out how much of each must be kept.
void plan_sides(const Plan& plan, PlannedStage& stage, Checker& check);
// Adds an edge for each of a transform's outputs.
void add_outputs(Plan& plan, PlannedStage& stage, Transform::Description description);
// Once all stages are planned: finds the finders whose NaNs would hide a veto.
void find_veto_cells(Plan& plan);
// Completes a stage whose feeders, as `named`, are in the plan already. Returns the schema of its candidates.
Schema plan_sifter(const Plan& plan, PlannedStage& stage, std::span<const NamedInput> named, Checker& check);

// Looks for a GPU only when asked, and once: starting one takes a third of a second.
class LazyGpu {
 public:
  explicit LazyGpu(const PlanOptions& options) : options_(options) {}

  [[nodiscard]] bool may_exist() const { return options_.find_gpu || gpu_driver_is_loaded(); }

  const GpuSearch& get() {
    if (!search_) search_ = options_.find_gpu ? options_.find_gpu() : open_gpu();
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

// Decides what `device: auto` comes to. That takes trial runs, which are beyond the planner.
using ChooseDevice = Decision (*)(const PipelineSpec& spec, Plan& plan, LazyGpu& gpu);

// Gives each stage its form and opens the devices.
void place_stages(const PipelineSpec& spec, const PlanOptions& options, ChooseDevice choose_device, Plan& plan);

// Lets stages absorb the transforms that feed them.
void fuse_stages(Plan& plan);

// Sizes blocks and buffers, and refuses what will not fit.
void size_buffers(const PipelineSpec& spec, Plan& plan);

// Takes all these steps, for make_plan().
Plan plan_pipeline(PipelineSpec spec, const PlanOptions& options, ChooseDevice choose_device);

}  // namespace sluice
