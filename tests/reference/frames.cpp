#include <algorithm>
#include <cmath>

#include "tests/reference/reference.hpp"

namespace sluice::test::reference {
namespace {

using Offset = std::vector<i64>;

// In row-major order.
std::vector<Offset> offsets_of_window(const std::vector<u64>& size) {
  std::vector<Offset> offsets{{}};
  for (const u64 length : size) {
    std::vector<Offset> longer;
    for (const Offset& offset : offsets) {
      for (u64 step = 0; step < length; ++step) {
        longer.emplace_back(offset).push_back(static_cast<i64>(step) - static_cast<i64>(length / 2));
      }
    }
    offsets = longer;
  }
  return offsets;
}

bool is_above(Real value, std::optional<Real> level) {
  return level ? value > *level : !std::isnan(value);
}

}  // namespace

TestStream window_sum(const TestStream& input, const std::vector<u64>& size) {
  TestStream output = input;
  for (size_t axis = 0; axis < output.axes.size(); ++axis) {
    if (output.axes[axis].wraps) continue;
    output.axes[axis].length -= size[axis + 1] - 1;
    output.axes[axis].first += size[axis + 1] / 2;
  }
  const std::vector<Offset> window = offsets_of_window(size);
  for (size_t number = 0; number < input.segments.size(); ++number) {
    const Segment& from = input.segments[number];
    Segment& to = output.segments[number] = {from.first + (size[0] / 2), {}, from.restarts};
    for (u64 element = 0; element < from.samples.size(); ++element) {
      const Index centre = input.index_of(from, element);
      if (!input.find(from, centre, window.front()) || !input.find(from, centre, window.back())) continue;
      Real& sum = to.samples.emplace_back(0);
      for (const Offset& offset : window) sum += *input.find(from, centre, offset);
    }
  }
  return output;
}

Rows max_find(const TestStream& input, std::optional<Real> above, u64 count, u64 span) {
  std::map<std::pair<u64, u64>, Rows> spans;
  u64 restarts = 0;
  for (const Segment& segment : input.segments) {
    if (segment.restarts && span != kUnbounded) ++restarts;
    for (u64 element = 0; element < segment.samples.size(); ++element) {
      if (!is_above(segment.samples[element], above)) continue;
      const Index index = input.index_of(segment, element);
      spans[{restarts, index[0] / span}].push_back({index, {{"value", segment.samples[element]}}});
    }
  }
  Rows found;
  for (auto& [key, rows] : spans) {
    std::ranges::stable_sort(rows, std::greater(), [](const Row& row) { return row.fields.begin()->second; });
    rows.resize(std::min<u64>(rows.size(), count));
    found.insert(found.end(), rows.begin(), rows.end());
  }
  return found;
}

Rows local_max(const TestStream& input, std::optional<Real> above) {
  std::vector<u64> size{1};
  for (const TestAxis& axis : input.axes) size.push_back(axis.length == 1 ? 1 : 3);
  const std::vector<Offset> neighbourhood = offsets_of_window(size);
  const Offset zero(size.size(), 0);
  Rows found;
  for (const Segment& segment : input.segments) {
    for (u64 element = 0; element < segment.samples.size(); ++element) {
      const Real value = segment.samples[element];
      const Index index = input.index_of(segment, element);
      const auto tops = [&](const Offset& offset) {
        const Real* neighbour = input.find(segment, index, offset);
        return neighbour == nullptr || offset == zero || (offset < zero ? value >= *neighbour : value > *neighbour);
      };
      if (is_above(value, above) && std::ranges::all_of(neighbourhood, tops))
        found.push_back({index, {{"value", value}}});
    }
  }
  return found;
}

}  // namespace sluice::test::reference
