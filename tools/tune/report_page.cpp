#include "sluice/tools/tune/report_page.hpp"

#include <nlohmann/json.hpp>

#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/tools/pages/standalone_page.hpp"

namespace sluice::tune {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostCurves = 8;
constexpr size_t kMostTurnOns = 5;

Json as_json(const std::optional<Estimate>& estimate) {
  return estimate ? Json{static_cast<float>(estimate->value), static_cast<float>(estimate->low),
                         static_cast<float>(estimate->high)}
                  : Json();
}

// Up to `most`, evenly spread, with the one that is wanted first.
std::vector<size_t> pick(const std::vector<size_t>& all, size_t wanted, size_t most) {
  std::vector<size_t> picked{wanted};
  const size_t others = all.size() <= most ? all.size() : most - 1;
  for (size_t index = 0; index < others; ++index) {
    const size_t item = all[((2 * index) + 1) * all.size() / (2 * others)];
    if (item != wanted) picked.push_back(item);
  }
  return picked;
}

// The points that differ from this one only in the main variation.
std::vector<size_t> curve_through(const Verdict& verdict, size_t point) {
  const Points& points = verdict.points;
  const size_t stride = points.stride_of(verdict.main_variation);
  std::vector<size_t> curve;
  for (size_t index = 0; index < points.variations()[verdict.main_variation].values.size(); ++index)
    curve.push_back(point - (points.index_at(point, verdict.main_variation) * stride) + (index * stride));
  return curve;
}

Json describe_curve(const Verdict& verdict, size_t first) {
  const Points& points = verdict.points;
  std::string label;
  for (size_t index = 0; index < points.variations().size(); ++index) {
    if (index != verdict.main_variation)
      label += (label.empty() ? "" : ", ") + points.variations()[index].name + "=" + points.value_at(first, index);
  }
  Json curve{{"label", label}};
  for (const size_t point : curve_through(verdict, first)) {
    const Row& row = verdict.rows[point];
    curve["points"].push_back({points.value_at(point, verdict.main_variation),
                               as_json(row.rate.value_or(row.per_frame)), as_json(row.efficiency),
                               verdict.chosen == point});
  }
  return curve;
}

Json describe_turn_on(const Verdict& verdict, size_t point) {
  const PointCounts& result = verdict.results[point];
  const Row& row = verdict.rows[point];
  Json curve{{"label", verdict.describe(point)},
             {"at50", row.turn_on_50 ? Json(*row.turn_on_50) : Json()},
             {"at95", row.turn_on_95 ? Json(*row.turn_on_95) : Json()},
             {"bins", Json::array()}};
  for (size_t index = 0; index < result.binned.size(); ++index) {
    const Bin& bin = result.totals->bins[index];
    if (bin.signals != 0)
      curve["bins"].push_back({bin.mean, as_json(binomial_share(result.binned[index], bin.signals))});
  }
  return curve;
}

}  // namespace

std::string report_page(const Verdict& verdict, const std::string& pipeline, const std::string& quantity) {
  const size_t shown = verdict.chosen.value_or(0);
  const std::vector<size_t> own_curve = curve_through(verdict, shown);
  std::vector<size_t> firsts;
  for (size_t point = 0; point < verdict.points.size(); ++point) {
    if (verdict.points.index_at(point, verdict.main_variation) == 0) firsts.push_back(point);
  }
  Json data{{"varied", verdict.points.variations()[verdict.main_variation].name},
            {"shown", verdict.describe(shown)},
            {"in_hertz", verdict.rows[shown].rate.has_value()},
            {"target", verdict.target ? Json(verdict.target->hertz) : Json()},
            {"all_curves", firsts.size()},
            {"quantity", quantity},
            {"turn_ons", Json::array()},
            {"menus", Json::array()}};
  for (const size_t first : pick(firsts, own_curve[0], kMostCurves))
    data["curves"].push_back(describe_curve(verdict, first));
  for (const size_t point : pick(own_curve, shown, kMostTurnOns)) {
    if (!verdict.results[point].binned.empty()) data["turn_ons"].push_back(describe_turn_on(verdict, point));
  }
  for (const auto& overlaps : verdict.results[shown].overlaps)
    data["menus"].push_back({{"name", overlaps->menu}, {"lines", overlaps->lines}, {"both", overlaps->both}});

  return standalone_page({.title = "Tuning " + pipeline,
                          .paragraphs = verdict.findings(),
                          .warning = verdict.doubt(),
                          .data = json_text(data),
                          .scripts = {"chart.min.js", "tune.js"}});
}

}  // namespace sluice::tune
