#include <fmt/format.h>

#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {
namespace {

Budget combined(const Budget& a, const Budget& b) {
  if (!a.limit || !b.limit) return a.limit ? a : b;
  return {*a.limit + *b.limit, std::max(a.on_miss, b.on_miss)};
}

// The detector that has agreed to do this stage's work too, if any.
PlannedStage* offer(const PlannedStage& producer, Plan& plan) {
  const auto reads_it = [&](const PlannedStage& stage) { return stage.reads_edge(producer.output); };
  if (producer.transform == nullptr || producer.reach.overlap() != 0 || producer.reach.stride != 1 ||
      producer.has_more_ports() || std::ranges::count_if(plan.stages, reads_it) != 1) {
    return nullptr;
  }
  PlannedStage& reader = *std::ranges::find_if(plan.stages, reads_it);
  // A fused detector looks for NaNs in the transform's input, which serves only if all cells count.
  if (!reader.sides.empty() || (reader.veto_cells && !reader.veto_cells->empty())) return nullptr;
  const bool wanted = plan.run.fuse.value_or(!producer.budget.limit && !reader.budget.limit);
  const bool possible = reader.detector != nullptr && reader.side() == producer.side() && reader.absorbed.empty();
  return wanted && possible && reader.detector->absorb(*producer.transform) ? &reader : nullptr;
}

}  // namespace

void fuse_stages(Plan& plan) {
  for (size_t index = plan.stages.size(); index-- > 0;) {
    PlannedStage& producer = plan.stages[index];
    PlannedStage* reader = offer(producer, plan);
    if (reader == nullptr) continue;
    reader->input = producer.input;
    if (!is_float(plan.edges[producer.input].stream.type)) reader->veto_cells.reset();
    reader->budget = combined(producer.budget, reader->budget);
    reader->label = fmt::format("{}+{}", producer.name, reader->name);
    reader->absorbed.push_back(std::move(producer));
    plan.stages.erase(plan.stages.begin() + static_cast<i64>(index));
  }
}

}  // namespace sluice
