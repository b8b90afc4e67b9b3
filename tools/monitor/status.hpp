// The JSON that the page shows, apart from its picture and its history.
#pragma once

#include <nlohmann/json.hpp>

#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "sluice/tools/common/settings.hpp"
#include "sluice/tools/monitor/health.hpp"
#include "sluice/tools/monitor/recent_candidates.hpp"

namespace sluice::monitor {

using Json = nlohmann::json;

inline Json seconds_or_null(const std::optional<Duration>& duration) {
  return duration ? Json(seconds_in(*duration)) : Json();
}

inline Json latency_json(const LatencySummary& now, const LatencySummary& before) {
  const LatencySummary recent = now.since(before);
  return {{"p50", recent.blocks == 0 ? Json() : Json(seconds_in(recent.p50))},
          {"p99", recent.blocks == 0 ? Json() : Json(seconds_in(recent.p99))},
          {"budget", seconds_or_null(now.budget)},
          {"misses", now.misses}};
}

inline Json source_json(const Plan& plan) {
  const auto typed = [&](std::string_view key) {
    const Value& value = member_of(member_of(plan.document, "source"), key);
    return value.items.empty() ? value.text : value.items[0].text;
  };
  return {{"type", typed("type")},
          {"origin", typed("path") + typed("bind") + typed("connect")},
          {"stream", plan.source_info.stream.describe()},
          {"frame_bytes", plan.source_info.stream.frame_bytes()}};
}

// Of its changes, which may be many, it keeps the latest, in words.
inline Json report_json(const Report& report) {
  constexpr size_t kMostChanges = 8;
  Json json = Json::parse(report.to_json());
  json["changes"].clear();
  for (const Change& change : std::span(report.changes).last(std::min(report.changes.size(), kMostChanges)))
    json["changes"].push_back(change.describe());
  return json;
}

// Each as the line that a sink would write.
inline Json candidates_json(const Catalog& catalog, std::span<const ShownCandidate> candidates) {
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

// The run's report, with the one `before` it that the page takes rates from, and with what no report has.
inline std::string status_json(const Plan& plan, const Interval& recent, const Health& health,
                               std::span<const ShownCandidate> candidates) {
  const auto& [before, now, seconds] = recent;
  Json status = report_json(now);
  status.update({{"before", report_json(before)},
                 {"seconds", seconds},
                 {"pipeline", plan.document.origin.name},
                 {"health", {{"level", enum_name(health.level)}, {"state", health.state}, {"reason", health.reason}}},
                 {"source", source_json(plan)},
                 {"ring", {{"filled", now.ring_filled}, {"slots", now.ring_slots}}},
                 {"latency", latency_json(now.end_to_end, before.end_to_end)},
                 {"age", latency_json(now.candidate_age, before.candidate_age)},
                 {"latest", candidates_json(plan.catalog, candidates)}});
  for (size_t number = 0; number < now.stages.size(); ++number) {
    status["stages"][number]["reads"] = now.stages[number].reads;
    status["stages"][number]["latency"] = latency_json(now.stages[number].latency, before.stages[number].latency);
  }
  return json_text(status);
}

}  // namespace sluice::monitor
