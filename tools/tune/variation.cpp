#include "sluice/tools/tune/variation.hpp"

#include <cmath>
#include <set>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/tools/common/settings.hpp"

namespace sluice::tune {
namespace {

constexpr size_t kMostPoints = 100'000;

// A separator inside brackets or double quotes does not count.
std::vector<std::string> split_at(char separator, std::string_view text) {
  std::vector<std::string> parts;
  int depth = 0;
  bool is_quoted = false;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == separator && depth == 0 && !is_quoted)) {
      parts.emplace_back(without_spaces(text.substr(start, at - start)));
      start = at + 1;
    } else if (text[at] == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted) {
      depth += (text[at] == '[' || text[at] == '{' ? 1 : 0) - (text[at] == ']' || text[at] == '}' ? 1 : 0);
    }
  }
  return parts;
}

// A unit that any of them has holds for those that have none.
std::vector<Quantity> quantities_in(const std::vector<std::string>& parts, const Origin& origin) {
  std::vector<Quantity> quantities;
  std::string unit;
  for (const std::string& part : parts) {
    const std::optional<Quantity> quantity = parse_quantity(part);
    if (!quantity) throw InputError(origin, fmt::format("'{}' is not a number", part));
    quantities.push_back(*quantity);
    if (unit.empty()) unit = quantity->unit;
  }
  for (Quantity& quantity : quantities) {
    const std::optional<long double> number = quantity.unit.empty() ? quantity.number : convert_to(quantity, unit);
    if (!number) throw InputError(origin, fmt::format("cannot convert '{}' to '{}'", quantity.unit, unit));
    quantity = {*number, unit};
  }
  return quantities;
}

std::vector<std::string> expand_range(const std::vector<std::string>& parts, const Origin& origin) {
  if (parts.size() != 3) throw InputError(origin, "a range is FIRST:LAST:STEP, as in 80:400:4");
  const std::vector<Quantity> range = quantities_in(parts, origin);
  const long double first = range[0].number;
  const long double step = range[2].number;
  const long double steps = step == 0 ? -1 : std::floor(snap_to_whole((range[1].number - first) / step));
  if (steps < 0) throw InputError(origin, "its step does not lead from the first value to the last");
  if (steps >= kMostPoints) throw InputError(origin, fmt::format("that is over {} values", kMostPoints));
  std::vector<std::string> values;
  for (size_t index = 0; index <= static_cast<size_t>(steps); ++index) {
    const long double value = first + (step * static_cast<long double>(index));
    const double shown = std::abs(value) < std::abs(step) * 1e-12L ? 0 : static_cast<double>(value);
    values.push_back(fmt::format("{:.15g}{}{}", shown, range[0].unit.empty() ? "" : " ", range[0].unit));
  }
  return values;
}

// As within a range, so that '40,50,60 GeV' is not two values in counts and one in GeV.
void share_unit(std::vector<std::string>& values, const Origin& origin) {
  std::set<std::string> units;
  for (const std::string& value : values) {
    if (const std::optional<Quantity> quantity = parse_quantity(value)) units.insert(quantity->unit);
  }
  if (units.erase("") == 0 || units.empty()) return;
  if (units.size() > 1) throw InputError(origin, "its values have several units, so each needs its own");
  for (std::string& value : values) {
    if (const std::optional<Quantity> quantity = parse_quantity(value); quantity && quantity->unit.empty())
      value += " " + *units.begin();
  }
}

// It has no levels unless the variation moves one.
LevelAxis as_level_axis(const Points& points, size_t index, const Value& document) {
  const Variation& variation = points.variations()[index];
  const std::string& path = variation.keys[0];
  LevelAxis axis{.variation = index, .key = lower_case(path.substr(path.rfind('.') + 1))};
  if (axis.key != "above" && axis.key != "below" && axis.key != "height") return {};
  if (variation.keys.size() == 1 && path.find('.') == path.rfind('.')) axis.stage = path.substr(0, path.find('.'));
  const bool finds_dips = std::ranges::any_of(member_of(document, "stages").items, [&](const Value& stage) {
    return stage_name(stage) == axis.stage && member_of(stage, "polarity").text == "negative";
  });
  axis.polarity = axis.key == "below" || (axis.key == "height" && finds_dips) ? Polarity::negative : Polarity::positive;

  std::vector<Quantity> typed;
  for (const std::string& value : variation.values) {
    const std::optional<Quantity> level = parse_quantity(value);
    if (!level || (!typed.empty() && level->unit != typed[0].unit)) return {};
    typed.push_back(*level);
  }
  const auto tightness = [&](size_t point) {
    return orient(typed[points.index_at(point, index)].number, axis.polarity);
  };
  axis.series = points.series_along(index);
  for (std::vector<size_t>& series : axis.series) std::ranges::stable_sort(series, {}, tightness);
  for (const size_t point : axis.series[0]) axis.levels.push_back(typed[points.index_at(point, index)]);
  return axis;
}

}  // namespace

std::vector<std::string> expand_values(const std::string& typed, const Origin& origin) {
  std::vector<std::string> items = split_at(',', typed);
  if (items.size() == 1 && items[0].starts_with('[') && items[0].ends_with(']'))
    items = split_at(',', std::string(items[0], 1, items[0].size() - 2));
  return expand_values(items, origin);
}

std::vector<std::string> expand_values(const std::vector<std::string>& items, const Origin& origin) {
  if (items.empty() || std::ranges::any_of(items, &std::string::empty)) throw InputError(origin, "a value is missing");
  std::vector<std::string> values;
  for (const std::string& item : items) {
    std::vector<std::string> parts = split_at(':', item);
    if (parts.size() > 1) parts = expand_range(parts, origin);
    std::ranges::move(parts, std::back_inserter(values));
    if (values.size() > kMostPoints) throw InputError(origin, fmt::format("that is over {} values", kMostPoints));
  }
  share_unit(values, origin);
  return values;
}

Variation Variation::of(const std::string& name, std::vector<std::string> values) {
  if (name.find('.') == std::string::npos) throw InputError({"--vary " + name}, "expected NAME.KEY, as in jet.above");
  return {name, split_at(',', name), std::move(values)};
}

Variation Variation::parse(const std::string& typed) {
  const Origin origin{"--vary " + typed};
  const size_t equals = typed.find('=');
  if (equals == std::string::npos || typed.find('.') > equals)
    throw InputError(origin, "expected NAME.KEY=VALUES, as in jet.above=80:400:4 or sums.size.eta=3,5,7");
  return of(typed.substr(0, equals), expand_values(typed.substr(equals + 1), origin));
}

Points::Points(std::vector<Variation> variations) : variations_(std::move(variations)), strides_(variations_.size()) {
  std::set<std::string> keys;
  for (size_t index = variations_.size(); index-- > 0;) {
    for (const std::string& key : variations_[index].keys) {
      if (!keys.insert(key).second) throw InputError({"--vary"}, fmt::format("{} is varied twice", key));
    }
    strides_[index] = size_;
    size_ *= variations_[index].values.size();
    if (size_ > kMostPoints) throw InputError({"--vary"}, fmt::format("that is over {} combinations", kMostPoints));
  }
}

std::vector<std::string> Points::settings_at(size_t point) const {
  std::vector<std::string> settings;
  for (size_t index = 0; index < variations_.size(); ++index) {
    for (const std::string& key : variations_[index].keys) settings.push_back(key + "=" + value_at(point, index));
  }
  return settings;
}

std::vector<std::vector<size_t>> Points::series_along(size_t variation) const {
  const size_t stride = strides_[variation];
  const size_t length = variations_[variation].values.size();
  std::vector<std::vector<size_t>> all(size_ / length);
  for (size_t point = 0; point < size_; ++point)
    all[(point / (stride * length) * stride) + (point % stride)].push_back(point);
  return all;
}

LevelAxis LevelAxis::find(const Points& points, const Value& document) {
  LevelAxis best;
  for (size_t point = 0; point < points.size(); ++point) best.series.push_back({point});
  for (size_t index = 0; index < points.variations().size(); ++index) {
    LevelAxis axis = as_level_axis(points, index, document);
    if (axis.levels.size() > best.levels.size()) best = std::move(axis);
  }
  return best;
}

NamedRange NamedRange::parse(const std::string& typed, const Origin& origin) {
  const size_t equals = typed.find('=');
  if (equals == std::string::npos) return of(typed, {}, origin);
  return of(typed.substr(0, equals), split_at(':', typed.substr(equals + 1)), origin);
}

NamedRange NamedRange::of(const std::string& name, const std::vector<std::string>& typed_ends, const Origin& origin) {
  if (typed_ends.size() != 2) throw InputError(origin, "expected NAME=LOW:HIGH, as in sample=0:150");
  const auto or_zero = [](const std::string& end) { return end.empty() ? "0" : end; };
  std::vector<Quantity> ends = quantities_in({or_zero(typed_ends[0]), or_zero(typed_ends[1])}, origin);
  if (typed_ends[0].empty()) ends[0].number = -HUGE_VALL;
  if (typed_ends[1].empty()) ends[1].number = HUGE_VALL;
  if (ends[0].number >= ends[1].number) throw InputError(origin, "LOW must be under HIGH");
  return {name, ends[0], ends[1]};
}

}  // namespace sluice::tune
