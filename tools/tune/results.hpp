// What a sweep counts at each point, before counts become rates and efficiencies.
#pragma once

#include "sluice/tools/tune/levels.hpp"

namespace sluice::tune {

enum class Counted : std::uint8_t { frames, candidates };
constexpr auto enum_names(Counted /*tag*/) {
  return std::array<std::string_view, 2>{"frames", "candidates"};
}

// How much background was searched.
struct Exposure {
  Counted counted{};
  u64 frames = 0;
  std::optional<double> seconds;
};

struct Bin {
  double low = 0;
  double high = 0;
  double mean = 0;
  u64 signals = 0;
};

// The signals that there were to find.
struct SignalTotals {
  u64 signals = 0;
  std::vector<Bin> bins;
};

// The background frames that a menu accepted with both of two lines. A line's own count is on the diagonal.
struct Overlaps {
  std::string menu;
  std::vector<std::string> lines;
  std::vector<std::vector<u64>> both;
};

// What one point of the sweep gave.
struct PointCounts {
  std::shared_ptr<const Exposure> exposure;
  u64 background = 0;
  double live_fraction = 1;  // of the background's frames, outside menus' dead time
  std::vector<std::shared_ptr<const Overlaps>> overlaps;

  std::shared_ptr<const SignalTotals> totals;  // null with no signal
  u64 signals = 0;
  std::vector<u64> binned;
};

}  // namespace sluice::tune
