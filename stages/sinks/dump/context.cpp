#include "sluice/stages/sinks/dump/context.hpp"

#include <numeric>

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice::dumps {
namespace {

u64 common_multiple(u64 a, u64 b) {
  return saturating_mul(a / std::gcd(a, b), b);
}

// For each edge, see Chain::tiles.
std::vector<std::vector<u64>> tiles_before(const Plan& plan) {
  std::vector<std::vector<u64>> tiles(plan.edges.size());
  for (const PlannedStage& stage : plan.stages) {
    if (stage.transform == nullptr) continue;

    tiles[stage.output] = tiles[stage.input];
    tiles[stage.output].push_back(
        saturating_mul(plan.edges[stage.output].stride, std::max(stage.traits.tile_frames, stage.reach.batch)));
    for (const PlannedOutput& output : stage.more_outputs) tiles[output.edge] = tiles[stage.output];
  }
  return tiles;
}

}  // namespace

std::vector<Context> Context::of_stages(const Plan& plan) {
  std::vector<Context> contexts(plan.catalog.size());
  const std::vector<std::vector<u64>> tiles = tiles_before(plan);
  for (const PlannedStage& stage : plan.stages) {
    if (stage.transform != nullptr) continue;
    Context& context = contexts[stage.number];
    const u64 stride = plan.catalog[stage.number].stride;
    context.stream_frames_ = plan.source_info.stream.frames();
    for (const u32 feeder : stage.feeders) context.add(contexts[feeder]);
    if (stage.finder != nullptr) {
      Chain& chain = context.chains_[stage.number] = {stride, plan.edges[stage.input].reaches, tiles[stage.input]};
      chain.reaches.insert(chain.reaches.begin(), stage.reach);
      context.grid_ = saturating_mul(stride, stage.reach.batch);
    }
    if (stage.traits.span_frames > 1) context.add_span(saturating_mul(stage.traits.span_frames, stride));
  }
  for (Context& context : contexts) context.align_tiles();
  return contexts;
}

void Context::add(const Context& input) {
  chains_.insert(input.chains_.begin(), input.chains_.end());
  span_ = std::max(span_, input.span_);
  grid_ = common_multiple(grid_, input.grid_);
}

// The best of the whole stream is the best of any part that holds it.
void Context::add_span(u64 source_frames) {
  span_ = std::max(span_, source_frames);
  if (source_frames != kUnbounded) grid_ = common_multiple(grid_, source_frames);
}

// Tiles measure noise and baselines, which change little if they shift. So each is aligned only where that costs no
// more frames than the stages look back anyway.
void Context::align_tiles() {
  u64 affordable = 0;
  for (const auto& [number, chain] : chains_) affordable = std::max(affordable, chain.margin(&Reach::history) + 1);
  for (const auto& [number, chain] : chains_) {
    for (const u64 tile : chain.tiles) {
      if (const u64 grid = common_multiple(grid_, tile); grid <= affordable) grid_ = grid;
    }
  }
}

Extent Context::around(const Extent& own) const {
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
  return {needed.first - (needed.first % grid_), std::min(needed.end, stream_frames_)};
}

u64 Context::Chain::margin(u64 Reach::* side) const {
  u64 frames = 0;
  for (const Reach& reach : reaches)
    frames = saturating_add(saturating_mul(saturating_add(frames, reach.batch - 1), reach.stride), reach.*side);
  return frames;
}

u64 Context::most_before() const {
  u64 most = 0;
  for (const auto& [number, chain] : chains_) most = std::max(most, chain.margin(&Reach::history));
  return saturating_add(most, grid_ - 1);
}

u64 Context::most_after() const {
  u64 most = 0;
  for (const auto& [number, chain] : chains_) most = std::max(most, chain.margin(&Reach::lookahead));
  return most;
}

}  // namespace sluice::dumps
