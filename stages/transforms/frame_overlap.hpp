// Where streams' frames meet, for stages that read a part of each frame.
#pragma once

#include "sluice/kernels/formula/formula.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// Leaves the axis these of its indices, with their coordinates.
void narrow_axis(Axis& axis, u64 first_index, u64 length);

// The frame axes that all the streams have in common, after the first's time axis. A stream that lacks an axis, or
// has one position on it, meets every position. Throws an InputError, in which the streams go by `names`.
std::vector<Axis> common_axes(std::span<const StreamInfo> streams, std::span<const std::string> names);

// Finds the samples of an input that meet those of an output, whose axes are the same or narrower, or more.
class InputPart {
 public:
  InputPart(const StreamInfo& input, const StreamInfo& output);

  [[nodiscard]] bool can_take_steps() const { return layout_.has_long_runs(); }

  // The kernel's input, which begins this many frames after `reader` does.
  [[nodiscard]] FormulaInput from(const SampleReader& reader, u64 frames) const {
    return {reader.after((frames * cells_) + first_cell_), layout_};
  }

 private:
  u64 cells_;  // each part of a complex sample counts
  u64 first_cell_ = 0;
  SampleLayout layout_;
};

}  // namespace sluice
