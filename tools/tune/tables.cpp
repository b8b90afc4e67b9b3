#include "sluice/tools/tune/tables.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/stages/io/csv_cell.hpp"

namespace sluice::tune {
namespace {

// A negative level stays a number.
std::string as_field(const std::string& text) {
  return parse_quantity(text) && text.find_first_of(",\"\r\n") == std::string::npos ? text : as_text_cell(text);
}

std::string as_field(const std::optional<double>& number) {
  return number ? fmt::format("{:.8g}", *number) : "";
}

std::string as_fields(const std::optional<Estimate>& estimate) {
  return estimate ? fmt::format("{:.8g},{:.6g},{:.6g}", estimate->value, estimate->low, estimate->high) : ",,";
}

std::string names_of(const Points& points) {
  std::string text;
  for (const Variation& variation : points.variations()) text += as_field(variation.name) + ",";
  return text;
}

std::string values_at(const Points& points, size_t point) {
  std::string text;
  for (size_t variation = 0; variation < points.variations().size(); ++variation)
    text += as_field(points.value_at(point, variation)) + ",";
  return text;
}

}  // namespace

std::string results_table(const Verdict& verdict) {
  std::string text =
      names_of(verdict.points) +
      "background_pass,background_frames,live_time_s,per_frame,per_frame_low,per_frame_high,rate_hz,rate_low_hz,"
      "rate_high_hz,signal_pass,signal_total,efficiency,efficiency_low,efficiency_high,turn_on_50,turn_on_95,"
      "within_rate,chosen\n";
  for (size_t point = 0; point < verdict.rows.size(); ++point) {
    const Result& result = verdict.results[point];
    const Row& row = verdict.rows[point];
    text += fmt::format(
        "{}{},{},{},{},{},{},{},{},{},{:d},{:d}\n", values_at(verdict.points, point), result.background,
        result.exposure->frames, as_field(result.exposure->seconds), as_fields(row.per_frame), as_fields(row.rate),
        result.census ? fmt::format("{},{}", result.signals, result.census->signals) : ",", as_fields(row.efficiency),
        as_field(row.turn_on_50), as_field(row.turn_on_95), row.is_within_rate, verdict.chosen == point);
  }
  return text;
}

std::string turn_on_table(const Verdict& verdict) {
  std::string text;
  for (size_t point = 0; point < verdict.rows.size(); ++point) {
    const Result& result = verdict.results[point];
    for (size_t index = 0; index < result.binned.size(); ++index) {
      const Bin& bin = result.census->bins[index];
      text += fmt::format("{}{:.8g},{:.8g},{},{},{}\n", values_at(verdict.points, point), bin.low, bin.high,
                          as_field(bin.signals == 0 ? std::nullopt : std::optional(bin.mean)), result.binned[index],
                          bin.signals);
    }
  }
  return text.empty() ? "" : names_of(verdict.points) + "bin_low,bin_high,bin_mean,signal_pass,signal_total\n" + text;
}

std::string overlaps_table(const Verdict& verdict) {
  std::string text;
  for (const auto& overlaps : verdict.results[verdict.chosen.value_or(0)].overlaps) {
    for (size_t row = 0; row < overlaps->lines.size(); ++row) {
      for (size_t column = 0; column < overlaps->lines.size(); ++column) {
        text += fmt::format("{}{},{},{},{}\n", values_at(verdict.points, verdict.chosen.value_or(0)),
                            as_field(overlaps->menu), as_field(overlaps->lines[row]), as_field(overlaps->lines[column]),
                            overlaps->both[row][column]);
      }
    }
  }
  return text.empty() ? "" : names_of(verdict.points) + "menu,line,other_line,both\n" + text;
}

}  // namespace sluice::tune
