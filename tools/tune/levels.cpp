#include "sluice/tools/tune/levels.hpp"

#include <fmt/format.h>

#include <numeric>

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/tools/tune/graph.hpp"

namespace sluice::tune {
namespace {

std::string text_at(const Value& map, std::string_view key, const std::string& otherwise = "") {
  return map.find(key) != nullptr ? map.find(key)->text : otherwise;
}

// Whether what a higher `above` leaves out has no bearing on what it keeps. An unknown type is the planner's to refuse.
bool level_only_filters(const std::string& type) {
  return std::ranges::any_of(component_types(), [&](const ComponentType& known) {
    return known.role == Role::stage && known.name == type &&
           static_cast<const Stage&>(*known.create()).traits().level_only_filters;
  });
}

bool is_negative(const Value& document, const LevelAxis& axis) {
  if (axis.key != "height" || document.find("stages") == nullptr) return axis.key == "below";
  return std::ranges::any_of(document.find("stages")->items, [&](const Value& stage) {
    return name_of(stage) == axis.stage && text_at(stage, "polarity") == "negative";
  });
}

std::optional<LevelAxis> as_level_axis(const Variation& variation, const Value& document) {
  const std::string& path = variation.keys[0];
  LevelAxis axis{.key = lower_case(path.substr(path.rfind('.') + 1))};
  if (axis.key != "above" && axis.key != "below" && axis.key != "height") return std::nullopt;
  if (variation.keys.size() == 1 && path.find('.') == path.rfind('.')) axis.stage = path.substr(0, path.find('.'));
  axis.polarity = is_negative(document, axis) ? Polarity::negative : Polarity::positive;

  std::vector<Quantity> typed;
  for (const std::string& value : variation.values) {
    const std::optional<Quantity> level = parse_quantity(value);
    if (!level || (!typed.empty() && level->unit != typed[0].unit)) return std::nullopt;
    typed.push_back(*level);
  }
  axis.order.resize(typed.size());
  std::iota(axis.order.begin(), axis.order.end(), 0);
  std::ranges::stable_sort(axis.order, {}, [&](size_t index) { return orient(typed[index].number, axis.polarity); });
  for (const size_t index : axis.order) axis.levels.push_back(typed[index]);
  return axis;
}

}  // namespace

std::optional<LevelAxis> LevelAxis::find(const Points& points, const Value& document) {
  std::optional<LevelAxis> best;
  for (size_t index = 0; index < points.variations().size(); ++index) {
    std::optional<LevelAxis> axis = as_level_axis(points.variations()[index], document);
    if (!axis || (best && best->levels.size() >= axis->levels.size())) continue;
    best = std::move(axis);
    best->variation = index;
  }
  return best;
}

std::optional<LevelSweep> LevelSweep::of(const Value& stage, const LevelAxis& axis) {
  const std::string type = text_at(stage, "type");
  if (stage.find("by") != nullptr) return std::nullopt;  // it reads no stream, whose scale a level would need
  LevelSweep sweep(stage, axis);
  if (axis.key == "above" && level_only_filters(type)) return sweep;
  if (type == "peaks") {
    sweep.is_strict_ = false;
    if ((text_at(stage, "polarity") == "negative") == (axis.polarity == Polarity::negative)) return sweep;
  }
  return type == "threshold" && sweep.search_for_summits() ? std::optional(sweep) : std::nullopt;
}

// A higher level may split one run of a threshold into two, so its runs are no subset of those at the loosest level.
// But each run has one highest local maximum, so a `summits` stage can give the runs at every level.
bool LevelSweep::search_for_summits() {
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
  if (summits.find("name") == nullptr) summits.set(Value::of_text("name", "threshold", origin));
  search_ = std::move(summits);
  return has_runs_ = true;
}

void LevelSweep::plan(const StreamInfo& input, const Schema& found) {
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

u32 LevelSweep::count_passed(const std::vector<long double>& levels, const Number& sample) const {
  const long double value = orient(
      is_real_ ? static_cast<long double>(sample.real) : static_cast<long double>(sample.integer), axis_->polarity);
  return static_cast<u32>(
      (is_strict_ ? std::ranges::lower_bound(levels, value) : std::ranges::upper_bound(levels, value)) -
      levels.begin());
}

LevelRange LevelSweep::levels_of(const Number* fields) const {
  const bool is_joined = has_runs_ && fields[2].integer != 0;
  return {is_joined ? count_passed(closing_, fields[1]) : 0, count_passed(opening_, fields[0])};
}

}  // namespace sluice::tune
