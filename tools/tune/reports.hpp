// A sweep's tables, which Python takes as columns and the command writes as CSV, and its page.
#pragma once

#include <nlohmann/json.hpp>

#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/io/csv_cell.hpp"
#include "sluice/tools/pages/pages.hpp"
#include "sluice/tools/tune/results.hpp"

namespace sluice::tune {

inline constexpr int kDigits = 8;
inline constexpr int kDigitsOfBounds = 6;

inline Cell real(const std::optional<double>& number, int digits = kDigits) {
  return number ? Cell(std::strtod(fmt::format("{:.{}g}", *number, digits).c_str(), nullptr)) : Cell();
}

inline std::array<Cell, 3> with_bounds(const std::optional<Estimate>& estimate) {
  if (!estimate) return {};
  return {real(estimate->value), real(estimate->low, kDigitsOfBounds), real(estimate->high, kDigitsOfBounds)};
}

// Every table begins with a column for each variation.
inline Table table_of(const Points& points, std::initializer_list<const char*> names) {
  Table table;
  for (const Variation& variation : points.variations()) table.names.push_back(variation.name);
  table.names.insert(table.names.end(), names.begin(), names.end());
  return table;
}

inline void add_row(Table& table, const Points& points, size_t point, std::initializer_list<Cell> cells) {
  std::vector<Cell>& row = table.rows.emplace_back();
  for (size_t index = 0; index < points.variations().size(); ++index) row.emplace_back(points.value_at(point, index));
  row.insert(row.end(), cells);
}

struct CsvField {
  std::string operator()(std::monostate /*empty*/) const { return ""; }
  std::string operator()(bool flag) const { return flag ? "1" : "0"; }
  std::string operator()(u64 count) const { return std::to_string(count); }
  std::string operator()(double number) const { return fmt::format("{:.{}g}", number, kDigits); }
  // A negative level stays a number, though it begins as a formula might.
  std::string operator()(const std::string& text) const {
    return parse_quantity(text) && text.find_first_of(",\"\r\n") == std::string::npos ? text : as_text_cell(text);
  }
};

using Json = nlohmann::json;

inline constexpr size_t kMostCurves = 8;
inline constexpr size_t kMostTurnOns = 5;

inline Json as_json(const std::optional<Estimate>& estimate) {
  return estimate ? Json{static_cast<float>(estimate->value), static_cast<float>(estimate->low),
                         static_cast<float>(estimate->high)}
                  : Json();
}

// Up to `most`, evenly spread, with the one that is wanted first.
template <class T>
std::vector<T> pick(const std::vector<T>& all, const T& wanted, size_t most) {
  std::vector<T> picked{wanted};
  const size_t others = all.size() <= most ? all.size() : most - 1;
  for (size_t index = 0; index < others; ++index) {
    const T& item = all[((2 * index) + 1) * all.size() / (2 * others)];
    if (item != wanted) picked.push_back(item);
  }
  return picked;
}

inline Json describe_curve(const Choice& choice, const std::vector<size_t>& series) {
  const Points& points = choice.points;
  std::string label;
  for (size_t index = 0; index < points.variations().size(); ++index) {
    if (index != choice.main_variation)
      label += (label.empty() ? "" : ", ") + points.variations()[index].name + "=" + points.value_at(series[0], index);
  }
  Json curve{{"label", label}};
  for (const size_t point : series) {
    const PointResult& result = choice.results[point];
    curve["points"].push_back({points.value_at(point, choice.main_variation),
                               as_json(result.rate.value_or(result.per_frame)), as_json(result.efficiency),
                               choice.chosen == point});
  }
  return curve;
}

inline Json describe_turn_on(const Choice& choice, size_t point) {
  const PointResult& result = choice.results[point];
  Json curve{{"label", choice.points.describe(point)},
             {"at50", result.turn_on_50 ? Json(*result.turn_on_50) : Json()},
             {"at95", result.turn_on_95 ? Json(*result.turn_on_95) : Json()},
             {"bins", Json::array()}};
  for (const Bin& bin : result.bins) {
    if (bin.signals.sum != 0) curve["bins"].push_back({bin.mean, as_json(binomial_share(bin.found, bin.signals))});
  }
  return curve;
}

// Empty if there are no rows.
inline std::string to_csv(const Table& table) {
  if (table.rows.empty()) return "";
  std::string text;
  const auto add_line = [&](const auto& cells) {
    for (const auto& cell : cells) text += std::visit(CsvField{}, Cell(cell)) + ",";
    text.back() = '\n';
  };
  add_line(table.names);
  std::ranges::for_each(table.rows, add_line);
  return text;
}

inline Table results_table(const Choice& choice) {
  Table table = table_of(choice.points, {"background_pass", "background_frames", "live_time_s", "per_frame",
                                         "per_frame_low", "per_frame_high", "rate_hz", "rate_low_hz", "rate_high_hz",
                                         "signal_pass", "signal_total", "efficiency", "efficiency_low",
                                         "efficiency_high", "turn_on_50", "turn_on_95", "within_rate", "chosen"});
  for (size_t point = 0; point < choice.results.size(); ++point) {
    const PointResult& result = choice.results[point];
    const auto [per_frame, per_frame_low, per_frame_high] = with_bounds(result.per_frame);
    const auto [rate, rate_low, rate_high] = with_bounds(result.rate);
    const auto [efficiency, efficiency_low, efficiency_high] = with_bounds(result.efficiency);
    add_row(table, choice.points, point,
            {result.background.count, result.frames.count, real(result.seconds), per_frame, per_frame_low,
             per_frame_high, rate, rate_low, rate_high, result.efficiency ? Cell(result.found.count) : Cell(),
             result.efficiency ? Cell(result.signals.count) : Cell(), efficiency, efficiency_low, efficiency_high,
             real(result.turn_on_50), real(result.turn_on_95), result.is_within_rate, choice.chosen == point});
  }
  return table;
}

inline Table turn_on_table(const Choice& choice) {
  Table table =
      table_of(choice.points, {"bin_low", "bin_high", "bin_mean", "signal_pass", "signal_total", "efficiency"});
  for (size_t point = 0; point < choice.results.size(); ++point) {
    for (const Bin& bin : choice.results[point].bins) {
      const bool is_empty = bin.signals.sum == 0;
      add_row(table, choice.points, point,
              {real(bin.low), real(bin.high), is_empty ? Cell() : real(bin.mean), bin.found.count, bin.signals.count,
               is_empty ? Cell() : real(bin.found.sum / bin.signals.sum)});
    }
  }
  return table;
}

inline Table overlaps_table(const Choice& choice) {
  Table table = table_of(choice.points, {"menu", "line", "other_line", "both"});
  const size_t point = choice.shown();
  for (const Overlaps& overlaps : *choice.results[point].overlaps) {
    const std::vector<std::string>& lines = overlaps.lines;
    for (size_t row = 0; row < lines.size(); ++row) {
      for (size_t column = 0; column < lines.size(); ++column)
        add_row(table, choice.points, point, {overlaps.menu, lines[row], lines[column], overlaps.both[row][column]});
    }
  }
  return table;
}

// Rates, efficiencies, turn-on curves and overlaps. `quantity` is what turn-on curves go along.
inline std::string report_page(const Choice& choice, const std::string& pipeline, const std::string& quantity) {
  const size_t shown = choice.shown();
  const auto curves = choice.points.series_along(choice.main_variation);
  const auto& own_curve =
      *std::ranges::find_if(curves, [&](const auto& all) { return std::ranges::count(all, shown) != 0; });
  Json data{{"varied", choice.points.variations()[choice.main_variation].name},
            {"shown", choice.points.describe(shown)},
            {"in_hertz", choice.results[shown].rate.has_value()},
            {"target", choice.target ? Json(choice.target->hertz) : Json()},
            {"all_curves", curves.size()},
            {"quantity", quantity},
            {"turn_ons", Json::array()},
            {"menus", Json::array()}};
  for (const auto& series : pick(curves, own_curve, kMostCurves))
    data["curves"].push_back(describe_curve(choice, series));
  for (const size_t point : pick(own_curve, shown, kMostTurnOns)) {
    if (!choice.results[point].bins.empty()) data["turn_ons"].push_back(describe_turn_on(choice, point));
  }
  for (const Overlaps& overlaps : *choice.results[shown].overlaps)
    data["menus"].push_back({{"name", overlaps.menu}, {"lines", overlaps.lines}, {"both", overlaps.both}});

  return standalone_page({.title = "Tuning " + pipeline,
                          .paragraphs = choice.findings(),
                          .warning = choice.warning(),
                          .data = json_text(data),
                          .scripts = {"tune.js"}});
}

}  // namespace sluice::tune
