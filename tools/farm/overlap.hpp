// How far before a cut a rank must begin.
#pragma once

#include <algorithm>

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice::farm {

// The places before a cut that a rank must work through, for all its later windows to be those of an uncut run.
struct Overlap {
  std::optional<u64> frames;  // nothing, if no number would do
  std::string obstacle;       // then why

  static Overlap of(const Plan& plan) {
    std::vector<u64> needed(plan.edges.size());  // for each edge, the frames before the cut that must be exact
    for (size_t index = plan.stages.size(); index-- > 0;) {
      const PlannedStage& stage = plan.stages[index];
      if (stage.sifter != nullptr) continue;
      if (!stage.stage->can_be_cut()) return {std::nullopt, "stage '" + stage.name + "' cannot be cut"};
      const Reach& reach = stage.reach;
      if (reach.stride == kUnbounded) return {std::nullopt, "stage '" + stage.name + "' sums the whole stream"};
      // A stage may lag by nearly a batch, and the first frame that is needed may be the last of another batch.
      u64 wanted = 0;
      for (const PlannedOutput& output : stage.outputs)
        wanted = std::max(wanted, saturating_mul(needed[output.edge], output.decimation));
      const u64 frames = saturating_add(wanted, saturating_mul(reach.batch - 1, wanted == 0 ? 1 : 2));
      needed[stage.input] =
          std::max(needed[stage.input],
                   saturating_add(saturating_mul(frames, reach.stride), reach.history + reach.lookahead + reach.delay));
      for (const PlannedSide& side : stage.sides) {
        const u64 source_frames = saturating_mul(frames, plan.edges[stage.input].stride * reach.stride);
        needed[side.edge] =
            std::max(needed[side.edge], saturating_add(source_frames / plan.edges[side.edge].stride, side.kept));
      }
    }
    // A rank that begins inside a gap cannot know that it is masked.
    return {saturating_add(needed[0], plan.longest_masked_gap()), ""};
  }
};

}  // namespace sluice::farm
