#include "sluice/stages/sinks/dump/context.hpp"

#include <numeric>

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice::dumps {
namespace {

u64 common_multiple(u64 a, u64 b) {
  return saturating_mul(a / std::gcd(a, b), b);
}

u64 margin_of(const std::vector<Reach>& reaches, u64 Reach::* side) {
  u64 frames = 0;
  for (const Reach& reach : reaches) {
    frames = saturating_add(saturating_mul(saturating_add(frames, reach.batch - 1), reach.stride), reach.*side);
    if (side == &Reach::lookahead) frames = saturating_add(frames, reach.delay);
  }
  return frames;
}

std::optional<size_t> start_of_members(const Schema& schema) {
  const auto found = std::ranges::search(schema.fields, std::array{"start", "end"}, std::equal_to(), &Field::name);
  if (found.empty() || found.front().as_json) return std::nullopt;
  return found.begin() - schema.fields.begin();
}

// What a stream rests on beside the reaches of the transforms from it back to the source. All is in source frames.
struct Ancestry {
  u64 side_history = 0;
  u64 side_grid = 1;

  void add_sides_of(const PlannedStage& stage, const Plan& plan, std::span<const Ancestry> by_edge) {
    for (const PlannedSide& side : stage.sides) {
      const PlannedEdge& edge = plan.edges[side.edge];
      const Ancestry& other = by_edge[side.edge];
      const u64 back =
          saturating_add(saturating_mul(side.history + 1, edge.stride) - 1, margin_of(edge.reaches, &Reach::history));
      side_history = std::max(side_history, saturating_add(back, other.side_history));
      side_grid = common_multiple(common_multiple(side_grid, edge.stride), other.side_grid);
    }
  }
};

std::vector<Ancestry> ancestry_of_edges(const Plan& plan) {
  std::vector<Ancestry> by_edge(plan.edges.size());
  for (const PlannedStage& stage : plan.stages) {
    if (stage.transform == nullptr) continue;
    Ancestry ancestry = by_edge[stage.input];
    ancestry.add_sides_of(stage, plan, by_edge);
    for (const PlannedOutput& output : stage.outputs) by_edge[output.edge] = ancestry;
  }
  return by_edge;
}

}  // namespace

std::vector<Context> Context::of_stages(const Plan& plan) {
  std::vector<Context> contexts(plan.catalog.size());
  const std::vector<Ancestry> by_edge = ancestry_of_edges(plan);
  for (const PlannedStage& stage : plan.stages) {
    if (stage.transform != nullptr) continue;
    Context& context = contexts[stage.number];
    const u64 stride = plan.catalog[stage.number].stride;
    context.stream_frames_ = plan.source_info.stream.frames();
    for (const u32 feeder : stage.feeders) context.add(contexts[feeder]);
    Ancestry ancestry = stage.finder != nullptr ? by_edge[stage.input] : Ancestry{};
    ancestry.add_sides_of(stage, plan, by_edge);
    if (stage.finder != nullptr) {
      Chain& chain = context.chains_[stage.number] = {stride, plan.edges[stage.input].reaches};
      chain.reaches.insert(chain.reaches.begin(), stage.reach);
      context.grid_ = saturating_mul(stride, stage.reach.batch);
    }
    context.side_history_ = std::max(context.side_history_, ancestry.side_history);
    context.grid_ = common_multiple(context.grid_, ancestry.side_grid);
    context.pulses_field_ = Pulses::first_field_of(plan.catalog[stage.number]);
    if (stage.sifter != nullptr) context.start_field_ = start_of_members(plan.catalog[stage.number]);
    if (stage.grouper() != nullptr)
      context.margin_ = saturating_add(context.margin_, saturating_mul(stage.reach.lookahead + 1, stride));
    if (stage.traits.span_frames > 1) context.add_span(saturating_mul(stage.traits.span_frames, stride));
  }
  return contexts;
}

void Context::add(const Context& input) {
  chains_.insert(input.chains_.begin(), input.chains_.end());
  span_ = std::max(span_, input.span_);
  margin_ = std::max(margin_, input.margin_);
  side_history_ = std::max(side_history_, input.side_history_);
  grid_ = common_multiple(grid_, input.grid_);
}

// The best of the whole stream is the best of any part that holds it.
void Context::add_span(u64 source_frames) {
  span_ = std::max(span_, source_frames);
  if (source_frames != kUnbounded) grid_ = common_multiple(grid_, source_frames);
}

Extent Context::members_of(const Schema& schema, u64 frame, std::span<const Number> fields) const {
  const auto end_at = [&](size_t offset) {
    return start_field_ ? static_cast<u64>(fields[*start_field_ + offset].integer) : frame;
  };
  const Extent extent{saturating_mul(end_at(0), schema.stride),
                      saturating_add(saturating_mul(end_at(1), schema.stride), 1)};
  if (!pulses_field_) return extent;
  // The frames on either side of a pulse show that it is whole.
  const FrameRange pulses = Pulses::read(fields, *pulses_field_).frames.times(schema.stride);
  return {std::min(extent.first, saturating_sub(pulses.first, 1)), std::max(extent.end, saturating_add(pulses.end, 1))};
}

Extent Context::around(Extent own) const {
  own = {saturating_sub(own.first, margin_), saturating_add(own.end, margin_)};
  Extent needed = own;
  for (const auto& [number, chain] : chains_) {
    u64 first = own.first / chain.stride;
    u64 last = (own.end - 1) / chain.stride;
    for (const Reach& reach : chain.reaches) {
      first = saturating_sub(saturating_mul(first - (first % reach.batch), reach.stride), reach.history);
      last = saturating_add(last - (last % reach.batch), reach.batch - 1);
      last = saturating_add(saturating_mul(last, reach.stride), reach.lookahead + reach.delay);
    }
    needed.first = std::min(needed.first, first);
    needed.end = std::max(needed.end, saturating_add(last, 1));
  }
  needed.first = saturating_sub(needed.first, side_history_);
  return {needed.first - (needed.first % grid_), std::min(needed.end, stream_frames_)};
}

u64 Context::most_before() const {
  u64 most = 0;
  for (const auto& [number, chain] : chains_) most = std::max(most, margin_of(chain.reaches, &Reach::history));
  return saturating_add(saturating_add(most, side_history_), saturating_add(margin_, grid_ - 1));
}

u64 Context::most_after() const {
  u64 most = 0;
  for (const auto& [number, chain] : chains_) most = std::max(most, margin_of(chain.reaches, &Reach::lookahead));
  return saturating_add(most, margin_);
}

}  // namespace sluice::dumps
