// The values and ranges that a sweep is asked for, and the grid of points that they make.
#pragma once

#include <fmt/format.h>

#include "sluice/pipeline/settings/readers.hpp"

namespace sluice::tune {

// The values that a sweep gives to a key.
struct Variation {
  std::string name;               // as typed
  std::vector<std::string> keys;  // each NAME.KEY; several take the same value
  std::vector<std::string> values;

  // `name` is one key, or several with commas between them.
  static Variation of(const std::string& name, std::vector<std::string> values);
  // From NAME.KEY=VALUES.
  static Variation parse(const std::string& typed);
};

// FIRST:LAST:STEP, or values with commas between them. Throws an InputError.
std::vector<std::string> expand_values(const std::string& typed, const Origin& origin);
// As above, for a list whose items are already apart.
std::vector<std::string> expand_values(const std::vector<std::string>& items, const Origin& origin);

// Every combination of the values. The last variation changes fastest.
class Points {
 public:
  explicit Points(std::vector<Variation> variations);

  [[nodiscard]] const std::vector<Variation>& variations() const { return variations_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t index_at(size_t point, size_t variation) const {
    return point / strides_[variation] % variations_[variation].values.size();
  }
  [[nodiscard]] const std::string& value_at(size_t point, size_t variation) const {
    return variations_[variation].values[index_at(point, variation)];
  }
  // Each is NAME.KEY=VALUE.
  [[nodiscard]] std::vector<std::string> settings_at(size_t point) const;
  // As in "jet.above=200, sums.size.eta=5".
  [[nodiscard]] std::string describe(size_t point) const {
    return fmt::format("{}", fmt::join(settings_at(point), ", "));
  }
  // Groups the points that differ only in this variation, each group in the order of its values.
  [[nodiscard]] std::vector<std::vector<size_t>> series_along(size_t variation) const;

 private:
  std::vector<Variation> variations_;
  std::vector<size_t> strides_;
  size_t size_ = 1;
};

// The variation that moves a level: of several, the one with the most values. With none, each point is a series.
struct LevelAxis {
  size_t variation = 0;
  std::string stage;  // its name; empty if the level lies deeper, as in a menu's line
  std::string key;
  Polarity polarity{};
  std::vector<Quantity> levels;             // loosest first
  std::vector<std::vector<size_t>> series;  // the points that differ only in their level, in that order

  static LevelAxis find(const Points& points, const Value& document);
};

// From `low` up to but not including `high`. An end that is typed as nothing is open, and infinite here.
struct NamedRange {
  std::string name;
  Quantity low;
  Quantity high;

  static NamedRange of(const std::string& name, const std::vector<std::string>& typed_ends, const Origin& origin);
  // From NAME=LOW:HIGH.
  static NamedRange parse(const std::string& typed, const Origin& origin);
};

}  // namespace sluice::tune
