// Many levels of one detector from a single search, at the loosest of them.
#pragma once

#include "sluice/pipeline/candidate.hpp"
#include "sluice/pipeline/settings/readers.hpp"
#include "sluice/tools/tune/variation.hpp"

namespace sluice::tune {

// A range of a sweep's levels, which are numbered from the loosest.
struct LevelRange {
  u32 begin = 0;
  u32 end = 0;

  [[nodiscard]] bool empty() const { return begin >= end; }
};

// The variation that moves a level, if any does.
struct LevelAxis {
  size_t variation = 0;
  std::string stage;  // its name; empty if the level lies deeper, as in a menu's line
  std::string key;
  Polarity polarity{};
  std::vector<size_t> order;     // of the variation's values, loosest first
  std::vector<Quantity> levels;  // in that order

  // Of the variations that move a level, the one with the most values.
  static std::optional<LevelAxis> find(const Points& points, const Value& document);
};

class LevelSweep {
 public:
  // `stage` has the loosest level. Nothing if its candidates at the others cannot be told from one search.
  static std::optional<LevelSweep> of(const Value& stage, const LevelAxis& axis);

  // The stage to run in its place.
  [[nodiscard]] const Value& search() const { return search_; }
  // Throws an InputError.
  void plan(const StreamInfo& input, const Schema& found);
  // The levels at which the original stage would report this candidate.
  [[nodiscard]] LevelRange levels_of(const Number* fields) const;

 private:
  explicit LevelSweep(Value stage, const LevelAxis& axis) : search_(std::move(stage)), axis_(&axis) {}

  bool search_for_summits();
  [[nodiscard]] u32 count_passed(const std::vector<long double>& levels, const Number& sample) const;

  Value search_;
  const LevelAxis* axis_;
  bool is_strict_ = true;
  bool has_runs_ = false;
  std::optional<Quantity> release_;
  std::optional<Quantity> hysteresis_;

  bool is_real_ = false;
  // In counts and oriented, so that they rise.
  std::vector<long double> opening_;
  std::vector<long double> closing_;
};

}  // namespace sluice::tune
