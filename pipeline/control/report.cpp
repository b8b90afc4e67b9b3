#include "sluice/pipeline/control/report.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "sluice/pipeline/text/json_text.hpp"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

double microseconds(Duration duration) {
  return static_cast<double>(duration.count()) / 1e3;
}

Json percentiles_of(const LatencySummary& latency) {
  return {{"p50", microseconds(latency.p50)},
          {"p99", microseconds(latency.p99)},
          {"p999", microseconds(latency.p999)},
          {"max", microseconds(latency.max)}};
}

Json describe(const LatencySummary& latency) {
  return {{"budget_us", latency.budget ? Json(microseconds(*latency.budget)) : Json()},
          {"misses", latency.misses},
          {"blocks", latency.blocks},
          {"latency_us", percentiles_of(latency)}};
}

Json describe(const CountTable& table) {
  Json rows = Json::array();
  for (const CountTable::Row& row : table.rows) {
    Json& json = rows.emplace_back(Json{{"name", row.name}});
    for (size_t column = 0; column < table.columns.size(); ++column) json[table.columns[column]] = row.counts[column];
  }
  return rows;
}

Json describe(const Change& change) {
  Json json{{"event", enum_name(change.kind)}, {"frame", change.frame}};
  if (change.restarts != 0) json["restarts"] = change.restarts;
  if (change.kind == Change::Kind::set) json["settings"] = change.settings;
  return json;
}

Json describe(const Overload& overload) {
  return {{"policy", enum_name(overload.policy)},
          {"times", overload.times},
          {"held_back_s", microseconds(overload.held_back) / 1e6},
          {"cause", overload.cause.empty() ? Json() : Json(overload.cause)},
          {"share", overload.share}};
}

Json describe(const StageReport& stage) {
  Json json{
      {"name", stage.name}, {"type", stage.type}, {"device", enum_name(stage.form)}, {"fused_with", stage.fused_with}};
  if (stage.candidates) json["candidates"] = *stage.candidates;
  if (!stage.skipped_because.empty()) json["skipped"] = stage.skipped_because;
  for (const auto& [name, value] : stage.figures) json[name] = value;
  for (const auto& [name, value] : stage.flags) json[name] = value;
  for (const CountTable& table : stage.tables) json[table.name()] = describe(table);
  if (stage.dead_frames) json["dead_frames"] = *stage.dead_frames;
  json.update(describe(stage.latency));
  return json;
}

Json describe(const SinkReport& sink) {
  Json json{{"type", sink.type},
            {"destination", sink.destination},
            {"delivered", sink.delivered},
            {"undelivered", sink.undelivered}};
  for (const auto& [name, count] : sink.counts) json[name] = count;
  return json;
}

Json describe(const FrameCounts& frames) {
  return {{"offered", frames.offered},
          {"processed", frames.processed},
          {"dropped", frames.dropped()},
          {"missing", frames.missing}};
}

Json describe(const FarmReport& farm) {
  Json ranks = Json::array();
  for (const RankReport& rank : farm.ranks) {
    Json json{{"rank", ranks.size()},
              {"host", rank.host},
              {"device", enum_name(rank.form)},
              {"hardware", rank.hardware},
              {"threads", rank.threads},
              {"state", enum_name(rank.state)},
              {"error", rank.error.empty() ? Json() : Json(rank.error)},
              {"frames", describe(rank.frames)},
              {"lost_frames", rank.frames.silent}};
    json.update(farm.cut == Cut::own_inputs ? Json{{"candidates", rank.candidates},
                                                   {"late_candidates", rank.late_candidates},
                                                   {"p99_us", rank.p99 ? Json(microseconds(*rank.p99)) : Json()}}
                                            : Json{{"tasks", rank.tasks},
                                                   {"overlap_frames", rank.overlap_frames},
                                                   {"busy_s", microseconds(rank.busy) / 1e6}});
    ranks.push_back(std::move(json));
  }
  return {{"cut", enum_name(farm.cut)}, {"cut_reason", farm.reason}, {"ranks", std::move(ranks)}};
}

template <class T>
Json describe(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(describe(item));
  return list;
}

}  // namespace

std::string Change::describe() const {
  return fmt::format("{}{}{} from frame {}", enum_name(kind), settings.empty() ? "" : " ", fmt::join(settings, " "),
                     frame);
}

std::string Change::to_json() const {
  return json_text(sluice::describe(*this));
}

double Report::live_fraction() const {
  double dead = 0;
  for (const StageReport& stage : stages) dead = std::max(dead, stage.dead_frames.value_or(0));
  const auto processed = static_cast<double>(frames.processed);
  const double all = processed + static_cast<double>(frames.unsearched());
  return all == 0 ? 1 : std::max(processed - dead, 0.0) / all;
}

std::string Report::to_json() const {
  Json dropped_by;
  for (const auto& [reason, count] : frames.dropped_by()) dropped_by[std::string(reason)] = count;
  const auto stretch = [&](u64 count) {
    return Json{{"frames", count},
                {"seconds", frame_seconds ? Json(static_cast<double>(count) * *frame_seconds) : Json()}};
  };
  Json json{{"version", 1},
            {"state", enum_name(state)},
            {"outcome", enum_name(outcome)},
            {"error", outcome == Outcome::done ? Json() : Json(cause)},
            {"stopped", was_stopped},
            {"device", enum_name(form)},
            {"device_reason", form_reason},
            {"hardware", hardware},
            {"block", block_frames},
            {"wall_s", microseconds(wall) / 1e6},
            {"peak_memory_bytes", peak_memory_bytes},
            {"candidates", candidates},
            {"frames", describe(frames)},
            {"dropped_by", dropped_by},
            {"live_fraction", live_fraction()},
            {"overload", describe(overload)},
            {"gaps", frames.gaps},
            {"masked", stretch(frames.masked)},
            {"not_searched", stretch(frames.unsearched())},
            {"partly_searched", stretch(frames.partly_searched)},
            {"nan_samples", nan_samples},
            {"source_incidents", source_incidents},
            {"end_to_end", describe(end_to_end)},
            {"candidate_age_us", candidate_age.blocks == 0 ? Json() : percentiles_of(candidate_age)},
            {"stages", describe(stages)},
            {"sinks", describe(sinks)},
            {"changes", describe(changes)},
            {"resumed_at", resumed_at ? Json(*resumed_at) : Json()}};
  if (farm) json.update(describe(*farm));
  return json_text(json, 2) + "\n";
}

}  // namespace sluice
