// Plans the edges at a stage's inputs and outputs.
#include <fmt/format.h>

#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {
namespace {

// Frame f of the edge is never complete before source frame f * stride plus this.
u64 least_lag_of(const PlannedEdge& edge) {
  u64 frames = 0;
  for (const Reach& reach : edge.reaches)
    frames = saturating_add(saturating_mul(frames, reach.stride), reach.lookahead + reach.delay);
  return frames;
}

// The stage follows its main input alone, which is made late enough for the side input to be there.
u64 delay_for(const Plan& plan, const PlannedStage& stage, const PlannedSide& side) {
  const PlannedEdge& main = plan.edges[stage.input];
  const PlannedEdge& edge = plan.edges[side.edge];
  const u64 stride = saturating_mul(main.stride, stage.reach.stride);
  const u64 last_begins = stride % edge.stride == 0 ? stride - edge.stride : stride - 1;
  const u64 complete = saturating_add(last_begins + (side.lookahead * edge.stride), edge.lag);
  return saturating_sub(ceil_div(saturating_sub(complete, least_lag_of(main)), main.stride), stage.reach.lookahead);
}

// Whether the edge has a frame by the time that this sifter's detector has searched it.
bool keeps_ahead_of(const Plan& plan, const PlannedStage& sifter, size_t edge) {
  const PlannedStage* origin = &sifter;
  for (; origin->sifter != nullptr; origin = &plan.numbered(origin->clock)) {
    if (origin->combiner != nullptr || origin->is_relayed) return false;
  }
  size_t upstream = origin->input;
  while (upstream != edge && upstream != kNoEdge) upstream = plan.edges[upstream].parent;
  return upstream == edge && !origin->is_relayed;
}

void add_cells(std::optional<CellMask>& cells, const std::optional<CellMask>& more) {
  if (!more) return;
  if (!cells) cells = more;
  if (cells->size() != more->size()) cells->clear();
  for (size_t cell = 0; cell < cells->size(); ++cell) (*cells)[cell] |= (*more)[cell];
}

}  // namespace

void describe_sides(const Plan& plan, PlannedStage& stage, u64 main_stride) {
  for (size_t port = 0; port < stage.sides.size(); ++port) {
    SideInput& side = stage.stage->side_inputs()[port];
    side.stream = plan.edges[stage.sides[port].edge].stream;
    side.stride = plan.edges[stage.sides[port].edge].stride;
    side.main_stride = main_stride;
    if (stage.transform == nullptr) continue;
    const Reach& own = plan.edges[stage.sides[port].edge].made_from;
    const Reach& main = plan.edges[stage.input].made_from;
    side.starts_later = ceil_div(saturating_sub(own.history, main.history), main_stride);
    side.ends_sooner = ceil_div(saturating_sub(own.lookahead, main.lookahead), main_stride);
  }
}

void plan_sides(const Plan& plan, PlannedStage& stage, Checker& check) {
  for (size_t port = 0; port < stage.sides.size(); ++port) {
    const SideInput& wanted = stage.stage->side_inputs()[port];
    PlannedSide& side = stage.sides[port] = {stage.sides[port].edge, wanted.history, wanted.lookahead};
    const auto refuse = [&](std::string_view why) {
      check.refuse(wanted.name.key, fmt::format("'{}' cannot read '{}' too: {}", stage.name, wanted.name.name, why));
    };
    if (stage.sifter != nullptr) {
      if (!keeps_ahead_of(plan, stage, side.edge)) refuse("its candidates must come from that stream, by one detector");
    } else if (stage.reach.accumulates || stage.span_search != nullptr) {
      refuse("a running sum or a span search has only one input");
    } else {
      stage.reach.delay = std::max(stage.reach.delay, delay_for(plan, stage, side));
    }
  }
  for (PlannedSide& side : stage.sides) {
    const u64 behind = saturating_add(plan.lookahead_of(stage), plan.edges[plan.detector_of(stage).input].stride);
    side.kept = saturating_add(behind / plan.edges[side.edge].stride, side.history + 2);
  }
}

void add_outputs(Plan& plan, PlannedStage& stage, Transform::Description description) {
  const PlannedEdge& input = plan.edges[stage.input];
  const Reach& reach = stage.reach;
  PlannedEdge edge{.stream = std::move(description.output),
                   .name = stage.name,
                   .parent = stage.input,
                   .stride = saturating_mul(input.stride, reach.stride),
                   .lag = plan.lookahead_of(stage),
                   .reaches = input.reaches};
  edge.reaches.insert(edge.reaches.begin(), reach);
  const auto read_from = [&](const PlannedEdge& from, u64 history, u64 lookahead) {
    Reach& made_from = edge.made_from;
    made_from.history =
        std::max(made_from.history, saturating_add(from.made_from.history, saturating_mul(history, from.stride)));
    made_from.lookahead =
        std::max(made_from.lookahead, saturating_add(from.made_from.lookahead, saturating_mul(lookahead, from.stride)));
  };
  read_from(input, reach.to_edges ? 0 : reach.history, reach.to_edges ? reach.stride - 1 : reach.lookahead);
  for (const PlannedSide& side : stage.sides) read_from(plan.edges[side.edge], side.history, side.lookahead);

  stage.output = stage.outputs.emplace_back(PlannedOutput{plan.edges.size()}).edge;
  plan.edges.push_back(edge);
  if (description.column) plan.edges.back().column = {std::move(*description.column), stage.output + 1};
  for (auto& [name, stream, decimation] : description.more_outputs) {
    stage.outputs.push_back({plan.edges.size(), decimation});
    PlannedEdge& more = plan.edges.emplace_back(edge);
    more.stream = std::move(stream);
    more.name += "." + name;
    more.stride = saturating_mul(edge.stride, decimation);
    more.made_from.lookahead = saturating_add(edge.made_from.lookahead, more.stride - edge.stride);
    more.reaches.insert(more.reaches.begin(), {.lookahead = decimation - 1, .stride = decimation});
  }
}

void find_veto_cells(Plan& plan) {
  std::vector<std::optional<CellMask>> wanted(plan.catalog.size());
  for (size_t index = plan.stages.size(); index-- > 0;) {
    PlannedStage& stage = plan.stages[index];
    std::optional<CellMask>& own = wanted[stage.number];
    add_cells(own, std::exchange(stage.veto_cells, std::nullopt));  // for a veto in another process
    for (size_t feed = 0; feed < stage.feeders.size(); ++feed) {
      std::optional<CellMask>& cells = wanted[stage.feeders[feed]];
      if (stage.combiner == nullptr) {
        add_cells(cells, own);
      } else {
        // A combiner that is itself a veto relies on all of every input.
        add_cells(cells, own ? CellMask{} : stage.combiner->veto_cells_of(feed));
      }
    }
    if (stage.finder == nullptr || !own) continue;
    const StreamInfo& input = plan.edges[stage.input].stream;
    if (!is_float(input.type) || input.table) continue;
    const bool has_same_axes =
        std::ranges::equal(plan.catalog[stage.number].axes, input.axes, {}, &Axis::name, &Axis::name);
    stage.veto_cells = has_same_axes && own->size() == input.cells() ? *own : CellMask{};
  }
}

}  // namespace sluice
