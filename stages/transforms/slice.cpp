// slice: keeps a part of each frame, under the indices and coordinates that it had.
#include <fmt/format.h>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/common/typed_range.hpp"
#include "sluice/stages/transforms/frame_overlap.hpp"

namespace sluice {
namespace {

// The first and the last index whose coordinate is in the range.
std::pair<u64, u64> indices_at_coordinates(const Axis& axis, const TypedRange& range) {
  if (!axis.coordinate) throw InputError(fmt::format("axis '{}' has no coordinate; give its indices", axis.name));
  const auto end = [&](const std::optional<Quantity>& typed, long double open) {
    const std::optional<long double> converted = typed ? convert_to(*typed, axis.coordinate->unit) : open;
    if (typed && typed->unit.empty()) throw InputError("give both ends a unit, or give both as indices");
    if (!converted)
      throw InputError(fmt::format("cannot convert '{}' to the unit of axis '{}'", typed->unit, axis.name));
    return *converted;
  };
  const auto [low, high] = std::minmax({end(range.low, -HUGE_VALL), end(range.high, HUGE_VALL)});
  // An end typed as a cell's coordinate takes in that cell, however start + step * index rounds.
  const long double slack = axis.coordinate->table.empty() ? 1e-6L * std::abs(axis.coordinate->step) : 0;
  std::optional<std::pair<u64, u64>> found;
  for (u64 index = axis.first_index; index < axis.first_index + axis.length; ++index) {
    if (axis.coordinate->at(index) < low - slack || axis.coordinate->at(index) > high + slack) continue;
    if (found && found->second + 1 != index)
      throw InputError(fmt::format("the positions of '{}' in this range are not neighbours", axis.name));
    found = {found ? found->first : index, index};
  }
  if (!found) throw InputError(fmt::format("no position of '{}' is in this range", axis.name));
  return *found;
}

// The first and the last index that the range keeps.
std::pair<u64, u64> indices_kept(const Axis& axis, const TypedRange& range) {
  if ((range.low && !range.low->unit.empty()) || (range.high && !range.high->unit.empty()))
    return indices_at_coordinates(axis, range);
  const u64 last = axis.first_index + axis.length - 1;
  const auto end = [&](const std::optional<Quantity>& typed, u64 open) {
    if (!typed) return open;
    if (typed->number != std::floor(typed->number) || typed->number < axis.first_index || typed->number > last) {
      throw InputError(fmt::format("'{}' has indices {} to {}, and {} is none of them", axis.name, axis.first_index,
                                   last, static_cast<double>(typed->number)));
    }
    return static_cast<u64>(typed->number);
  };
  const std::pair kept{end(range.low, axis.first_index), end(range.high, last)};
  if (kept.first > kept.second) throw InputError(fmt::format("the range of '{}' ends before it begins", axis.name));
  return kept;
}

class SliceStage final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add("keep", keep_,
             "The first and the last index to keep on each axis named, as in `{channel: [0, 799]}`. Ends with a unit "
             "are coordinates.")
        .required();
  }

  [[nodiscard]] bool takes_complex() const override { return true; }

  Description plan(const StreamInfo& input, Checker& check) override {
    StreamInfo output = input;
    for (const Keyed<TypedRange>& entry : keep_) {
      try {
        const size_t axis = input.find_axis(entry.key);
        if (axis == 0) throw InputError("a slice keeps every frame; the source's keys choose a part of a file");
        const auto [first, last] = indices_kept(input.axes[axis], entry.value);
        narrow_axis(output.axes[axis], first, last - first + 1);
      } catch (const InputError& error) {
        check.refuse("keep", InputError(entry.origin, error.what()));
      }
    }
    type_ = input.type;
    values_ = output.values();
    part_.emplace(input, output);
    return {output, {}};
  }

  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return part_->can_take_steps(); }
  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {}; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    FormulaPass pass{.input_count = 1, .slots = 1, .to = {type_, output}, .count = work.window.frames * values_};
    pass.type = type_ <= SampleType::int32 ? ValueType::int32 : ValueType::int64;
    if (is_float(type_)) pass.type = type_ == SampleType::float32 ? ValueType::float32 : ValueType::float64;
    pass.inputs[0] = part_->from(reader_of(work, type_), 0);
    run_formula(work.queue, pass);
  }

 private:
  KeyedList<TypedRange> keep_;

  SampleType type_{};
  u64 values_ = 1;  // in a frame of the output
  std::optional<InputPart> part_;
};

const Registration<SliceStage> kRegistration("slice", "Keeps a part of each frame, with its indices and coordinates.");

}  // namespace
}  // namespace sluice
