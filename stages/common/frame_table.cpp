#include "sluice/stages/common/frame_table.hpp"

#include <fmt/format.h>

#include <bit>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

using AxisSet = u32;  // the first frame axis is the lowest bit

// The place in an array's axis of this length that the frame's first index has, if the axis can be that one.
std::optional<u64> start_in_table(u64 length, size_t axis, std::span<const StreamInfo> streams) {
  const Axis& own = streams[0].axes[axis + 1];
  if (length == 1) return 0;
  for (const StreamInfo& stream : streams) {
    const auto other = std::ranges::find(stream.axes, own.name, &Axis::name);
    if (other != stream.axes.end() && other->length == length) return own.first_index - other->first_index;
  }
  return std::nullopt;
}

// The frame axes that an array's axes stand for. If several sets fit: the channels, or else the last axes, as in NumPy.
AxisSet axes_of_table(const FrameTable::Shape& shape, std::span<const StreamInfo> streams) {
  const std::vector<Axis>& axes = streams[0].axes;
  const size_t rank = axes.size() - 1;
  AxisSet channels = 0;
  for (size_t axis = 0; axis < rank; ++axis) channels |= axes[axis + 1].name == "sample" ? 0 : AxisSet{1} << axis;
  std::vector<AxisSet> fitting;
  for (AxisSet set = 0; set < AxisSet{1} << rank; ++set) {
    bool fits = static_cast<size_t>(std::popcount(set)) == shape.size();
    for (size_t axis = 0, next = 0; fits && axis < rank; ++axis)
      fits = ((set >> axis) & 1U) == 0 || start_in_table(shape[next++], axis, streams);
    if (fits) fitting.push_back(set);
  }
  const auto refuse = [&](std::string_view cause) {
    return InputError(
        fmt::format("its shape is [{}], which {} {}", fmt::join(shape, ", "), cause, streams[0].describe()));
  };
  if (fitting.empty()) throw refuse("does not fit the frames of");
  const AxisSet last = (AxisSet{1} << rank) - (AxisSet{1} << (rank - shape.size()));
  for (const AxisSet preferred : {channels, last}) {
    if (std::ranges::count(fitting, preferred) != 0) return preferred;
  }
  if (fitting.size() > 1) throw refuse("needs a length of 1 for each other axis, as it fits several axes of");
  return fitting[0];
}

}  // namespace

FrameTable FrameTable::fitted(const Shape& shape, std::vector<long double> numbers,
                              std::span<const StreamInfo> streams) {
  if (numbers.size() == 1) return FrameTable(numbers[0]);
  const AxisSet set = axes_of_table(shape, streams);
  Shape own = streams[0].frame_shape();
  std::vector<u64> strides(own.size());
  u64 first = 0;
  u64 cells = 1;
  u64 stride = 1;
  for (size_t axis = own.size(), next = shape.size(); axis-- > 0;) {
    const u64 length = ((set >> axis) & 1U) != 0 ? shape[--next] : 1;
    if (length == 1) own[axis] = 1;
    first += start_in_table(length, axis, streams).value_or(0) * stride;
    strides[axis] = std::exchange(stride, stride * length);
    cells *= own[axis];
  }
  for (u64 cell = 0; cell < cells; ++cell) {
    u64 from = first;
    for (u64 axis = own.size(), rest = cell; axis-- > 0; rest /= own[axis]) from += rest % own[axis] * strides[axis];
    numbers[cell] = numbers[from];
  }
  numbers.resize(cells);
  return {std::move(own), std::move(numbers)};
}

FrameTable FrameTable::combined(const FrameTable& a, const FrameTable& b,
                                const std::function<long double(long double, long double)>& function) {
  Shape shape = a.shape_.empty() ? b.shape_ : a.shape_;
  u64 cells = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!b.shape_.empty()) shape[axis] = std::max(shape[axis], b.shape_[axis]);
    cells = saturating_mul(cells, shape[axis]);
  }
  if (cells > kMostCells) throw InputError(fmt::format("a table may have up to {} numbers", kMostCells));
  std::vector<long double> numbers(cells);
  for (u64 cell = 0; cell < cells; ++cell) numbers[cell] = function(a.at(cell, shape), b.at(cell, shape));
  return {std::move(shape), std::move(numbers)};
}

u64 FrameTable::period_in(const Shape& frame) const {
  u64 period = 1;
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (period != 1 || shape_[axis] != 1) period = saturating_mul(period, frame[axis]);
  }
  return period;
}

long double FrameTable::at(u64 cell, const Shape& frame) const {
  if (is_uniform()) return numbers_[0];
  u64 place = 0;
  u64 stride = 1;
  for (size_t axis = shape_.size(); axis-- > 0; cell /= frame[axis]) {
    if (shape_[axis] != 1) place += cell % frame[axis] * stride;
    stride *= shape_[axis];
  }
  return numbers_[place];
}

}  // namespace sluice
