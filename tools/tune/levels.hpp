// Many levels of one detector from a single search, at the loosest of them.
#pragma once

#include "sluice/pipeline/candidate.hpp"
#include "sluice/tools/common/settings.hpp"
#include "sluice/tools/tune/variation.hpp"

namespace sluice::tune {

// An unknown type has none, and is the planner's to refuse.
inline Traits traits_of(const Value& stage) {
  for (const ComponentType& type : component_types()) {
    if (type.role == Role::stage && type.name == member_of(stage, "type").text)
      return static_cast<const Stage&>(*type.create()).traits();
  }
  return {};
}

// A range of a sweep's levels, which are numbered from the loosest.
struct LevelRange {
  u32 begin = 0;
  u32 end = 0;

  [[nodiscard]] bool empty() const { return begin >= end; }
};

class LevelSweep {
 public:
  // `stage` has the loosest level. Nothing if its candidates at the others cannot be told from one search.
  static std::optional<LevelSweep> of(const Value& stage, const LevelAxis& axis) {
    if (stage.find("by") != nullptr) return std::nullopt;  // it reads no stream, whose scale a level would need
    LevelSweep sweep(stage, axis);
    const Traits traits = traits_of(stage);
    // Another variation may have turned the stage's polarity round.
    const bool is_alike = (member_of(stage, "polarity").text == "negative") == (axis.polarity == Polarity::negative);
    if (traits.level_only_filters && (axis.key == "above" || (axis.key == "height" && is_alike))) return sweep;
    return traits.reports_runs && sweep.search_for_summits() ? std::optional(sweep) : std::nullopt;
  }

  // The stage to run in its place.
  [[nodiscard]] const Value& search() const { return search_; }
  // Throws an InputError.
  void plan(const StreamInfo& input, const Schema& found) {
    const Polarity polarity = axis_->polarity;
    is_real_ = found.fields[0].is_real;
    opening_.clear();
    closing_.clear();
    for (const Quantity& level : axis_->levels) {
      long double counts = input.counts_in(level);
      opening_.push_back(orient(counts, polarity));
      if (release_) counts = input.counts_in(*release_);
      if (hysteresis_) counts = snap_to_whole(counts - orient(input.counts_in(*hysteresis_), polarity));
      closing_.push_back(orient(counts, polarity));
    }
    if (closing_[0] > opening_[0]) {
      throw InputError(search_.find("level")->origin,
                       fmt::format("release: it cannot be {} '{}', which is varied from {}",
                                   polarity == Polarity::positive ? "over" : "under", axis_->key,
                                   Reader<Quantity>::show(axis_->levels[0])));
    }
  }

  // The levels at which the original stage would report this candidate.
  [[nodiscard]] LevelRange levels_of(const Number* fields) const {
    const bool is_joined = has_runs_ && fields[2].integer != 0;
    return {is_joined ? count_passed(closing_, fields[1]) : 0, count_passed(opening_, fields[0])};
  }

 private:
  explicit LevelSweep(Value stage, const LevelAxis& axis) : search_(std::move(stage)), axis_(&axis) {}

  // A higher level may split one run of a threshold into two, so its runs are no subset of those at the loosest level.
  // But each run has one highest local maximum, so a `summits` stage can give the runs at every level.
  bool search_for_summits() {
    Value summits{.origin = search_.origin};
    for (const Value& member : search_.items) {
      const std::string& key = member.key;
      if (key == "name" || key == "input" || key == "along" || key == "device" || key == "publish") {
        summits.set(member);
      } else if (key == "release" || key == "hysteresis") {
        const std::optional<Quantity> typed = parse_quantity(member.text);
        if (!typed) return false;
        (key == "release" ? release_ : hysteresis_) = typed;
      } else if (key != "type" && key != axis_->key && !(key == "min_width" && member.text == "1") &&
                 !(key == "holdoff" && member.text == "0")) {
        return false;
      }
    }
    const Quantity& loosest = axis_->levels[0];
    if (axis_->key == "height" ||
        (hysteresis_ && (release_ || hysteresis_->number < 0 || hysteresis_->unit != loosest.unit)))
      return false;

    Quantity level = release_.value_or(loosest);
    // A little beyond, so that no rounding of it can hide a sample that counts.
    if (hysteresis_)
      level.number -=
          orient(hysteresis_->number + (1e-6L * (hysteresis_->number + std::abs(level.number))), axis_->polarity);
    const Origin& origin = search_.find(release_ ? "release" : axis_->key)->origin;
    summits.set(Value::of_text("type", "summits", origin));
    summits.set(Value::of_text("level", fmt::format("{:.21g} {}", level.number, level.unit), origin));
    summits.set(Value::of_text("polarity", enum_name(axis_->polarity), origin));
    if (summits.find("name") == nullptr) summits.set(Value::of_text("name", stage_name(search_), origin));
    search_ = std::move(summits);
    return has_runs_ = true;
  }

  [[nodiscard]] u32 count_passed(const std::vector<long double>& levels, const Number& sample) const {
    const long double value = orient(
        is_real_ ? static_cast<long double>(sample.real) : static_cast<long double>(sample.integer), axis_->polarity);
    const bool is_strict = axis_->key != "height";  // as in SciPy, a peak may equal its `height`
    return static_cast<u32>(
        (is_strict ? std::ranges::lower_bound(levels, value) : std::ranges::upper_bound(levels, value)) -
        levels.begin());
  }

  Value search_;
  const LevelAxis* axis_;
  bool has_runs_ = false;
  std::optional<Quantity> release_;
  std::optional<Quantity> hysteresis_;

  bool is_real_ = false;
  // In counts and oriented, so that they rise.
  std::vector<long double> opening_;
  std::vector<long double> closing_;
};

}  // namespace sluice::tune
