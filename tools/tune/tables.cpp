#include "sluice/tools/tune/tables.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/stages/io/csv_cell.hpp"

namespace sluice::tune {
namespace {

constexpr int kDigits = 8;
constexpr int kDigitsOfBounds = 6;

Cell real(const std::optional<double>& number, int digits = kDigits) {
  return number ? Cell(std::strtod(fmt::format("{:.{}g}", *number, digits).c_str(), nullptr)) : Cell();
}

std::array<Cell, 3> with_bounds(const std::optional<Estimate>& estimate) {
  if (!estimate) return {};
  return {real(estimate->value), real(estimate->low, kDigitsOfBounds), real(estimate->high, kDigitsOfBounds)};
}

// Every table begins with a column for each variation.
Table table_of(const Points& points, std::initializer_list<const char*> names) {
  Table table;
  for (const Variation& variation : points.variations()) table.names.push_back(variation.name);
  table.names.insert(table.names.end(), names.begin(), names.end());
  return table;
}

void add_row(Table& table, const Points& points, size_t point, std::initializer_list<Cell> cells) {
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

}  // namespace

std::string Table::to_csv() const {
  if (rows.empty()) return "";
  std::string text;
  const auto add_line = [&](const auto& cells) {
    for (const auto& cell : cells) text += std::visit(CsvField{}, Cell(cell)) + ",";
    text.back() = '\n';
  };
  add_line(names);
  std::ranges::for_each(rows, add_line);
  return text;
}

Table results_table(const Verdict& verdict) {
  Table table = table_of(verdict.points, {"background_pass", "background_frames", "live_time_s", "per_frame",
                                          "per_frame_low", "per_frame_high", "rate_hz", "rate_low_hz", "rate_high_hz",
                                          "signal_pass", "signal_total", "efficiency", "efficiency_low",
                                          "efficiency_high", "turn_on_50", "turn_on_95", "within_rate", "chosen"});
  for (size_t point = 0; point < verdict.rows.size(); ++point) {
    const PointCounts& result = verdict.results[point];
    const Row& row = verdict.rows[point];
    const auto [per_frame, per_frame_low, per_frame_high] = with_bounds(row.per_frame);
    const auto [rate, rate_low, rate_high] = with_bounds(row.rate);
    const auto [efficiency, efficiency_low, efficiency_high] = with_bounds(row.efficiency);
    add_row(table, verdict.points, point,
            {result.background, result.exposure->frames, real(result.exposure->seconds), per_frame, per_frame_low,
             per_frame_high, rate, rate_low, rate_high, result.totals ? Cell(result.signals) : Cell(),
             result.totals ? Cell(result.totals->signals) : Cell(), efficiency, efficiency_low, efficiency_high,
             real(row.turn_on_50), real(row.turn_on_95), row.is_within_rate, verdict.chosen == point});
  }
  return table;
}

Table turn_on_table(const Verdict& verdict) {
  Table table = table_of(verdict.points, {"bin_low", "bin_high", "bin_mean", "signal_pass", "signal_total"});
  for (size_t point = 0; point < verdict.rows.size(); ++point) {
    const PointCounts& result = verdict.results[point];
    for (size_t index = 0; index < result.binned.size(); ++index) {
      const Bin& bin = result.totals->bins[index];
      add_row(table, verdict.points, point,
              {real(bin.low), real(bin.high), bin.signals == 0 ? Cell() : real(bin.mean), result.binned[index],
               bin.signals});
    }
  }
  return table;
}

Table overlaps_table(const Verdict& verdict) {
  Table table = table_of(verdict.points, {"menu", "line", "other_line", "both"});
  const size_t point = verdict.chosen.value_or(0);
  for (const auto& overlaps : verdict.results[point].overlaps) {
    const std::vector<std::string>& lines = overlaps->lines;
    for (size_t row = 0; row < lines.size(); ++row) {
      for (size_t column = 0; column < lines.size(); ++column)
        add_row(table, verdict.points, point, {overlaps->menu, lines[row], lines[column], overlaps->both[row][column]});
    }
  }
  return table;
}

}  // namespace sluice::tune
