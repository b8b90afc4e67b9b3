// The source's samples, made small enough to send. Places in it run from 0 to 1 along each side.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

struct Picture {
  enum class Kind : std::uint8_t { map, waterfall, trace };

  struct Side {
    std::string name;
    std::string unit;
    double from = 0;
    double to = 1;
  };

  struct Mark {
    std::string stage;
    std::optional<double> x;  // nothing where the candidate has no such axis
    std::optional<double> y;
    std::vector<std::array<double, 2>> track;  // of a dispersed pulse
  };

  Kind kind = Kind::map;
  bool rolling = false;  // x is time, which ends at `frame`. Otherwise it is all of that one frame.
  u64 frame = 0;
  double coverage = 1;  // the share of its frames that were looked at
  Side x;
  Side y;  // of a trace, its channels
  std::string unit;
  std::vector<double> columns;  // where each begins
  u64 rows = 1;
  std::vector<double> values;  // column by column; NaN where there is nothing to show
  std::vector<double> lows;    // of a trace, whose values are the highest samples
  std::vector<Mark> marks;
};

constexpr auto enum_names(Picture::Kind /*tag*/) {
  return std::array<std::string_view, 3>{"map", "waterfall", "trace"};
}

}  // namespace sluice
