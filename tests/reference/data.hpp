// Streams and candidates as the plain reference sees them. A long double holds any sample exactly.
#pragma once

#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "sluice/kernels/base/sample_type.hpp"

namespace sluice::test {

using Real = long double;
using Index = std::vector<u64>;  // time first

struct TestAxis {
  std::string name;
  u64 length;
  bool wraps = false;
  u64 first = 0;
};

// Frames with no gap between them.
struct Segment {
  u64 first = 0;
  std::vector<Real> samples;
  bool restarts = false;
};

struct TestStream {
  SampleType type = SampleType::float64;
  std::vector<TestAxis> axes;  // of a frame
  std::vector<Segment> segments;
  bool labelled = false;  // frame f then carries event f + 1000

  [[nodiscard]] u64 cells() const {
    u64 count = 1;
    for (const TestAxis& axis : axes) count *= axis.length;
    return count;
  }

  [[nodiscard]] u64 frames_in(const Segment& segment) const { return segment.samples.size() / cells(); }

  [[nodiscard]] Index index_of(const Segment& segment, u64 element) const {
    Index index(axes.size() + 1);
    for (size_t axis = axes.size(); axis > 0; --axis) {
      index[axis] = axes[axis - 1].first + (element % axes[axis - 1].length);
      element /= axes[axis - 1].length;
    }
    index[0] = segment.first + element;
    return index;
  }

  // Null where there is no such sample. Wrapping axes wrap.
  [[nodiscard]] const Real* find(const Segment& segment, const Index& index, const std::vector<i64>& offset) const {
    auto element = static_cast<i64>(index[0] - segment.first) + offset[0];
    if (element < 0 || element >= static_cast<i64>(frames_in(segment))) return nullptr;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const auto length = static_cast<i64>(axes[axis].length);
      i64 position = static_cast<i64>(index[axis + 1] - axes[axis].first) + offset[axis + 1];
      if (axes[axis].wraps) position = (position + length) % length;
      if (position < 0 || position >= length) return nullptr;
      element = (element * length) + position;
    }
    return &segment.samples[element];
  }
};

inline TestStream series(std::vector<Real> samples, SampleType type = SampleType::float64, u64 first = 0) {
  return {type, {}, {{first, std::move(samples)}}};
}

struct Row {
  Index index;
  std::map<std::string, Real> fields;

  bool operator==(const Row&) const = default;
  bool operator<(const Row& other) const { return std::tie(index, fields) < std::tie(other.index, other.fields); }

  friend std::ostream& operator<<(std::ostream& out, const Row& row) {
    out.precision(21);
    for (const u64 position : row.index) out << '[' << position << ']';
    for (const auto& [name, value] : row.fields) out << ' ' << name << '=' << value;
    return out;
  }
};

using Rows = std::vector<Row>;

}  // namespace sluice::test
