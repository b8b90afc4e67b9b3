#include "sluice/tools/monitor/documents.hpp"

#include <nlohmann/json.hpp>

#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "sluice/tools/monitor/recent_candidates.hpp"

namespace sluice {
namespace {

using Json = nlohmann::json;

Json or_null(const std::optional<double>& number) {
  return number ? Json(*number) : Json();
}

Json seconds_or_null(const std::optional<Duration>& duration) {
  return duration ? Json(seconds_in(*duration)) : Json();
}

Json latency_json(const LatencySummary& now, const LatencySummary& before) {
  const LatencySummary recent = now.since(before);
  return {{"p50", recent.blocks == 0 ? Json() : Json(seconds_in(recent.p50))},
          {"p99", recent.blocks == 0 ? Json() : Json(seconds_in(recent.p99))},
          {"budget", seconds_or_null(now.budget)},
          {"misses", now.misses}};
}

// Each row's rate is that of its last column.
Json table_json(const Interval& recent, size_t stage, size_t number) {
  Json rows = Json::array();
  const CountTable& table = recent.now.stages[stage].tables[number];
  for (size_t row = 0; row < table.rows.size(); ++row) {
    Json& json = rows.emplace_back(Json{{"name", table.rows[row].name}});
    for (size_t column = 0; column < table.columns.size(); ++column)
      json[table.columns[column]] = table.rows[row].counts[column];
    json["rate"] = recent.per_second(recent.growth([&](const Report& report) {
      const std::vector<CountTable>& then = report.stages[stage].tables;
      return number < then.size() && row < then[number].rows.size() ? then[number].rows[row].counts.back() : 0;
    }));
  }
  return rows;
}

Json stage_json(const Interval& recent, size_t number) {
  const StageReport& stage = recent.now.stages[number];
  const double found =
      recent.growth([&](const Report& report) { return report.stages[number].candidates.value_or(0); });
  Json json{{"name", stage.name},
            {"type", stage.type},
            {"device", enum_name(stage.form)},
            {"reads", stage.reads},
            {"fused_with", stage.fused_with},
            {"skipped", stage.skipped_because},
            {"rate", stage.candidates ? Json(recent.per_second(found)) : Json()},
            {"latency", latency_json(stage.latency, recent.before.stages[number].latency)},
            {"lines", Json::array()}};
  for (size_t table = 0; table < stage.tables.size(); ++table)
    json[stage.tables[table].name()] = table_json(recent, number, table);
  return json;
}

Json source_json(const Plan& plan, const Report& report) {
  const auto typed = [&](std::string_view key) {
    const Value* source = plan.document.find("source");
    const Value* value = source == nullptr ? nullptr : source->find(key);
    return value == nullptr                                            ? ""
           : value->kind == Value::Kind::list && !value->items.empty() ? value->items[0].text
                                                                       : value->text;
  };
  return {{"type", typed("type")},
          {"origin", typed("path") + typed("bind") + typed("connect")},
          {"stream", plan.source_info.stream.describe()},
          {"frame_bytes", report.frame_bytes},
          {"incidents", report.source_incidents}};
}

Json frames_json(const FrameCounts& frames) {
  Json dropped = Json::object();
  for (const auto& [cause, count] : frames.dropped_by()) dropped[std::string(cause)] = count;
  return {
      {"offered", frames.offered}, {"processed", frames.processed}, {"dropped", dropped}, {"missing", frames.missing}};
}

Json ranks_json(const Interval& recent) {
  Json ranks = Json::array();
  for (size_t number = 0; recent.now.farm && number < recent.now.farm->ranks.size(); ++number) {
    const RankReport& rank = recent.now.farm->ranks[number];
    const double searched =
        recent.growth([&](const Report& report) { return report.farm->ranks[number].frames.processed; });
    ranks.push_back({{"host", rank.host},
                     {"device", enum_name(rank.form) + " on " + rank.hardware},
                     {"state", enum_name(rank.state)},
                     {"error", rank.error},
                     {"rate", recent.per_second(searched)},
                     {"processed", rank.frames.processed},
                     {"lost", rank.frames.unsearched()},
                     {"late", rank.late_candidates},
                     {"p99", seconds_or_null(rank.p99)}});
  }
  return ranks;
}

// Each as the line that a sink would write.
Json candidates_json(const Catalog& catalog, std::span<const ShownCandidate> candidates) {
  const JsonLines format(catalog);
  Json list = Json::array();
  for (const ShownCandidate& shown : candidates) {
    std::string line;
    format.append(line, shown.candidate, shown.fields);
    list.push_back(
        {{"when", seconds_in(shown.when.time_since_epoch())}, {"age", seconds_or_null(shown.age)}, {"line", line}});
  }
  return list;
}

Json side_json(const Picture::Side& side) {
  return {{"name", side.name}, {"unit", side.unit}, {"from", side.from}, {"to", side.to}};
}

}  // namespace

std::string status_json(const Plan& plan, const Interval& recent, const Health& health,
                        std::span<const ShownCandidate> candidates) {
  constexpr size_t kMostChanges = 8;
  const Report& now = recent.now;
  Json stages = Json::array();
  for (size_t number = 0; number < now.stages.size(); ++number) stages.push_back(stage_json(recent, number));
  Json sinks = Json::array();
  for (const SinkReport& sink : now.sinks)
    sinks.push_back(
        {{"destination", sink.destination}, {"delivered", sink.delivered}, {"undelivered", sink.undelivered}});
  Json changes = Json::array();
  for (const Change& change : std::span(now.changes).last(std::min(now.changes.size(), kMostChanges)))
    changes.push_back(change.describe());

  return json_text(
      Json{{"pipeline", plan.document.origin.name},
           {"device", enum_name(now.form) + " on " + now.hardware},
           {"uptime", seconds_in(now.wall)},
           {"ended", now.state == RunState::ended},
           {"health", {{"level", enum_name(health.level)}, {"state", health.state}, {"reason", health.reason}}},
           {"source", source_json(plan, now)},
           {"frames", frames_json(now.frames)},
           {"published", now.candidates},
           {"rates",
            {{"input", recent.per_second(recent.frames(&FrameCounts::offered))},
             {"lost", recent.per_second(recent.dropped() + recent.frames(&FrameCounts::missing))},
             {"triggers", recent.per_second(recent.candidates())}}},
           {"ring", {{"filled", now.ring_filled}, {"slots", now.ring_slots}}},
           {"live_fraction", now.live_fraction()},
           {"latency", latency_json(now.end_to_end, recent.before.end_to_end)},
           {"age", latency_json(now.candidate_age, recent.before.candidate_age)},
           {"stages", stages},
           {"sinks", sinks},
           {"ranks", ranks_json(recent)},
           {"changes", changes},
           {"candidates", candidates_json(plan.catalog, candidates)}});
}

std::string history_json(const History& history) {
  Json steps = Json::array();
  for (const History::Step& step : history.steps()) {
    steps.push_back({{"end", step.end},
                     {"seconds", step.seconds},
                     {"offered", step.offered},
                     {"dropped", step.dropped},
                     {"missing", step.missing},
                     {"candidates", step.candidates},
                     {"ring_fill", step.ring_fill},
                     {"p99", seconds_or_null(step.p99)}});
  }
  return json_text(steps);
}

std::string picture_json(const Picture& picture) {
  Json marks = Json::array();
  for (const Picture::Mark& mark : picture.marks)
    marks.push_back({{"stage", mark.stage}, {"x", or_null(mark.x)}, {"y", or_null(mark.y)}, {"track", mark.track}});
  return json_text(Json{{"kind", enum_name(picture.kind)},
                        {"rolling", picture.rolling},
                        {"frame", std::to_string(picture.frame)},  // a JavaScript number has only 53 bits
                        {"coverage", picture.coverage},
                        {"x", side_json(picture.x)},
                        {"y", side_json(picture.y)},
                        {"unit", picture.unit},
                        {"columns", picture.columns},
                        {"rows", picture.rows},
                        {"values", picture.values},
                        {"lows", picture.lows},
                        {"marks", marks}});
}

std::string no_picture_json(const std::string& reason) {
  return json_text(Json{{"kind", "none"}, {"reason", reason}});
}

std::string as_utf8(const std::string& text) {
  return Json::parse(json_quoted(text)).get<std::string>();
}

}  // namespace sluice
