#include "sluice/stages/transforms/frame_overlap.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

// Narrows `axis` to the indices that `other` has too. Returns why it cannot, if so.
std::string_view meet_axis(Axis& axis, const Axis& other) {
  if (other.length == 1) return {};
  if (axis.length == 1) axis = other;
  const u64 first = std::max(axis.first_index, other.first_index);
  const u64 end = std::min(axis.first_index + axis.length, other.first_index + other.length);
  if (first >= end) return "no index in common";
  const auto agree_at = [&](u64 index) { return axis.coordinate->at(index) == other.coordinate->at(index); };
  if (axis.coordinate && other.coordinate && (!agree_at(first) || !agree_at(end - 1)))
    return "different coordinates at the same index";
  narrow_axis(axis, first, end - first);
  return {};
}

}  // namespace

void narrow_axis(Axis& axis, u64 first_index, u64 length) {
  if (!axis.sweep.empty()) {
    axis.sweep.erase(axis.sweep.begin(), axis.sweep.begin() + static_cast<i64>(first_index - axis.first_index));
    axis.sweep.resize(length);
  }
  axis.wraps = axis.wraps && length == axis.length;
  axis.first_index = first_index;
  axis.length = length;
}

std::vector<Axis> common_axes(std::span<const StreamInfo> streams, std::span<const std::string> names) {
  const auto fullest = std::ranges::max_element(streams, {}, [](const StreamInfo& one) { return one.axes.size(); });
  const std::string& fullest_name = names[static_cast<size_t>(fullest - streams.begin())];
  std::vector<Axis> axes = fullest->axes;
  axes[0] = streams[0].axes[0];
  for (size_t input = 0; input < streams.size(); ++input) {
    auto axis = axes.begin();
    for (const Axis& own : std::span(streams[input].axes).subspan(1)) {
      axis = std::ranges::find(axis + 1, axes.end(), own.name, &Axis::name);
      if (axis == axes.end()) {
        throw InputError(fmt::format("'{}' is {}, and its axes are not among those of '{}', which is {}", names[input],
                                     streams[input].describe(), fullest_name, fullest->describe()));
      }
      if (const std::string_view fault = meet_axis(*axis, own); !fault.empty())
        throw InputError(fmt::format("on axis '{}', '{}' and the other inputs have {}", own.name, names[input], fault));
    }
  }
  return axes;
}

InputPart::InputPart(const StreamInfo& input, const StreamInfo& output) : cells_(input.complex ? 2 : 1) {
  layout_.add_axis(cells_, 1);
  for (size_t place = output.axes.size(); place-- > 1;) {
    const Axis& axis = output.axes[place];
    const auto own = std::ranges::find(input.axes.begin() + 1, input.axes.end(), axis.name, &Axis::name);
    const bool varies = own != input.axes.end() && own->length != 1;
    layout_.add_axis(axis.length, varies ? cells_ : 0);
    if (!varies) continue;
    first_cell_ += (axis.first_index - own->first_index) * cells_;
    cells_ *= own->length;
  }
  layout_.add_axis(kUnbounded, cells_);
}

}  // namespace sluice
