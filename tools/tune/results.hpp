// What each point of a sweep gave, and the choice of the best.
#pragma once

#include <memory>

#include "sluice/tools/tune/statistics.hpp"
#include "sluice/tools/tune/variation.hpp"

namespace sluice::tune {

enum class Counted : std::uint8_t { frames, candidates };
constexpr auto enum_names(Counted /*tag*/) {
  return std::array<std::string_view, 2>{"frames", "candidates"};
}

// The background frames that a menu accepted with both of two lines. A line's own count is on the diagonal.
struct Overlaps {
  std::string menu;
  std::vector<std::string> lines;
  std::vector<std::vector<u64>> both;
};

struct PointResult {
  // Counted on the background:
  Counted counted{};
  u64 frames = 0;
  std::optional<double> seconds;
  u64 background = 0;
  double live_fraction = 1;  // the share of the frames outside menus' dead time
  std::shared_ptr<const std::vector<Overlaps>> overlaps;

  // Counted on the signal, if there is one:
  u64 signals = 0;
  u64 found = 0;
  std::vector<Bin> bins;

  // Estimated from those:
  Estimate per_frame;            // the share of frames that fire, or their mean number of candidates
  std::optional<Estimate> rate;  // in Hz
  std::optional<Estimate> efficiency;
  std::optional<double> turn_on_50;
  std::optional<double> turn_on_95;
  bool is_within_rate = true;
};

// Turns the counts into rates and efficiencies, and chooses the point that keeps most signal within the target.
struct Choice {
  Choice(const Points& swept, std::vector<PointResult> counts, const LevelAxis& axis, std::optional<Rate> wanted);

  // The point that the reports describe.
  [[nodiscard]] size_t shown() const { return chosen.value_or(0); }
  // A few sentences on the choice, and on the data behind it.
  [[nodiscard]] std::vector<std::string> findings() const;
  // Empty unless the data is too short to resolve the target.
  [[nodiscard]] std::string warning() const;

  const Points& points;
  std::vector<PointResult> results;
  std::optional<Rate> target;
  size_t main_variation = 0;  // that rates are drawn against
  std::optional<size_t> chosen;
  std::string objection;  // why nothing is chosen
};

}  // namespace sluice::tune
