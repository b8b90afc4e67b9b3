// Turns a sweep's counts into rates and efficiencies, and chooses the best point.
#pragma once

#include "sluice/tools/tune/statistics.hpp"

namespace sluice::tune {

// A result in the terms that users ask in.
struct Row {
  Estimate per_frame;            // the share of frames that fire, or their mean number of candidates
  std::optional<Estimate> rate;  // in Hz
  std::optional<Estimate> efficiency;
  std::optional<double> turn_on_50;
  std::optional<double> turn_on_95;
  bool is_within_rate = true;
};

// What a sweep comes to.
struct Verdict {
  Verdict(const Points& swept, std::vector<PointCounts> counted, const std::optional<LevelAxis>& level_axis,
          std::optional<Rate> wanted);

  // One point's values, as in "jet.above=200, sums.size.eta=5".
  [[nodiscard]] std::string describe(size_t point) const;
  // A few sentences on the choice, and on the data behind it.
  [[nodiscard]] std::vector<std::string> findings() const;
  // Empty unless the data is too short to resolve the target.
  [[nodiscard]] std::string doubt() const;

  const Points& points;
  std::vector<PointCounts> results;
  std::vector<Row> rows;
  std::optional<Rate> target;
  size_t main_variation = 0;  // that rates are drawn against
  std::optional<size_t> chosen;
  std::string objection;  // why nothing is chosen

 private:
  void estimate();
  void consider(size_t point);
  void consider_levels(size_t first, const LevelAxis& axis);
  [[nodiscard]] std::string find_objection() const;
};

}  // namespace sluice::tune
