#include <fmt/format.h>

#include <set>
#include <utility>

#include "sluice/kernels/device/sample_steps.hpp"
#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {
namespace {

Budget combined(const Budget& a, const Budget& b) {
  if (!a.limit || !b.limit) return a.limit ? a : b;
  return {*a.limit + *b.limit, std::max(a.on_miss, b.on_miss)};
}

bool offer_steps(const PlannedStage& producer, const PlannedStage& reader, const Plan& plan) {
  const RunSettings& run = plan.run;
  // The frames that a reader keeps would pass the steps again after a change, and so take on the new levels.
  const bool keeps_frames = reader.reach.overlap() != 0 || !reader.sides.empty();
  if (keeps_frames && (!run.control.empty() || run.replays_changes)) return false;
  const bool meets_lost_frames = producer.input == 0 && run.on_gap == OnGap::mask;
  u32 steps = producer.transform->step_count();
  for (const PlannedStage* stage : {&producer, &reader}) {
    for (const PlannedStage& part : stage->absorbed) steps += part.transform->step_count();
  }
  return run.fuses_steps && !meets_lost_frames && steps <= SampleSteps::kMost &&
         reader.stage->take_steps(plan.edges[producer.input].stream.type, reader.form);
}

bool offer_whole(const PlannedStage& producer, const PlannedStage& reader) {
  // A fused detector looks for NaNs in the transform's input, which serves only if all cells count.
  if (!reader.sides.empty() || (reader.veto_cells && !reader.veto_cells->empty())) return false;
  return reader.detector != nullptr && reader.absorbed.empty() && reader.detector->absorb(*producer.transform);
}

// The reader that has agreed to do this stage's work too, if any.
PlannedStage* offer(const PlannedStage& producer, Plan& plan, bool only_to_elementwise) {
  const auto reads_it = [&](const PlannedStage& stage) { return stage.reads_edge(producer.output); };
  if (producer.transform == nullptr || producer.reach.overlap() != 0 || producer.reach.stride != 1 ||
      producer.has_more_ports() || std::ranges::count_if(plan.stages, reads_it) != 1) {
    return nullptr;
  }
  PlannedStage& reader = *std::ranges::find_if(plan.stages, reads_it);
  const bool wanted = plan.run.fuse.value_or(!producer.budget.limit && !reader.budget.limit);
  const bool reads_on_side = std::ranges::count(reader.sides, producer.output, &PlannedSide::edge) != 0;
  if (!wanted || reads_on_side || reader.side() != producer.side()) return nullptr;
  if (only_to_elementwise && (reader.transform == nullptr || !reader.transform->is_elementwise())) return nullptr;
  const bool agreed =
      producer.transform->is_elementwise() ? offer_steps(producer, reader, plan) : offer_whole(producer, reader);
  return agreed ? &reader : nullptr;
}

bool feeds_combiner(const PlannedStage& stage, const Plan& plan) {
  std::set<u32> downstream{stage.number};
  for (const PlannedStage& later : plan.stages) {
    if (std::ranges::none_of(later.feeders, [&](u32 feeder) { return downstream.contains(feeder); })) continue;
    if (later.combiner != nullptr) return true;
    downstream.insert(later.number);
  }
  return false;
}

// The offer does not depend on the device, since in a farm one process writes the pieces and another reads them.
void offer_grouping(const PlannedStage& reader, const Plan& plan) {
  Grouper* grouper = reader.grouper();
  if (grouper == nullptr || !plan.run.fuse.value_or(true) || plan.run.on_gap == OnGap::mask) return;
  const PlannedStage& feeder = plan.numbered(reader.clock);
  const auto reads_it = [&](const PlannedStage& stage) {
    return std::ranges::count(stage.feeders, feeder.number) != 0;
  };
  if (feeder.detector == nullptr || feeder.locator || plan.catalog[feeder.number].published ||
      std::ranges::count_if(plan.stages, reads_it) != 1) {
    return;
  }
  // A combiner must hear of every hold, even that of a group which is too small to leave the device.
  feeder.detector->offer_grouping(*grouper, /*may_hold=*/!feeds_combiner(reader, plan));
}

void fuse_into_readers(Plan& plan, bool only_elementwise) {
  for (size_t index = plan.stages.size(); index-- > 0;) {
    PlannedStage& producer = plan.stages[index];
    PlannedStage* reader = offer(producer, plan, only_elementwise);
    if (reader == nullptr) continue;
    reader->input = producer.input;
    if (!is_float(plan.edges[producer.input].stream.type)) reader->veto_cells.reset();
    reader->budget = combined(producer.budget, reader->budget);
    reader->label = fmt::format("{}+{}", producer.label, reader->label);
    std::vector<PlannedStage> parts = std::exchange(producer.absorbed, {});
    parts.push_back(std::move(producer));
    std::ranges::move(reader->absorbed, std::back_inserter(parts));
    reader->absorbed = std::move(parts);
    plan.stages.erase(plan.stages.begin() + static_cast<i64>(index));
  }
}

}  // namespace

// A chain of element-wise stages is joined first, since whether a reader takes it depends on the type that it starts
// from.
void fuse_stages(Plan& plan) {
  for (const PlannedStage& stage : plan.stages) offer_grouping(stage, plan);
  fuse_into_readers(plan, /*only_elementwise=*/true);
  fuse_into_readers(plan, /*only_elementwise=*/false);
}

}  // namespace sluice
