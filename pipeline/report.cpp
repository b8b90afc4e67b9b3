#include "sluice/pipeline/report.hpp"

#include <nlohmann/json.hpp>

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 4> kOutcomeNames{"done", "failed", "bad_input", "budget_broken"};

double microseconds(Duration duration) {
  return static_cast<double>(duration.count()) / 1e3;
}

Json describe(const LatencySummary& latency) {
  return {{"budget_us", latency.budget ? Json(microseconds(*latency.budget)) : Json()},
          {"misses", latency.misses},
          {"blocks", latency.blocks},
          {"latency_us",
           {{"p50", microseconds(latency.p50)},
            {"p99", microseconds(latency.p99)},
            {"p999", microseconds(latency.p999)},
            {"max", microseconds(latency.max)}}}};
}

Json describe(const StageReport& stage) {
  Json json{
      {"name", stage.name}, {"type", stage.type}, {"device", enum_name(stage.form)}, {"fused_with", stage.fused_with}};
  if (stage.candidates) json["candidates"] = *stage.candidates;
  if (!stage.skipped_because.empty()) json["skipped"] = stage.skipped_because;
  for (const auto& [name, value] : stage.figures) json[name] = value;
  json.update(describe(stage.latency));
  return json;
}

Json describe(const SinkReport& sink) {
  return {{"type", sink.type},
          {"destination", sink.destination},
          {"delivered", sink.delivered},
          {"undelivered", sink.undelivered}};
}

template <class T>
Json describe(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(describe(item));
  return list;
}

}  // namespace

std::string Report::to_json() const {
  const auto stretch = [&](u64 count) {
    return Json{{"frames", count},
                {"seconds", frame_seconds ? Json(static_cast<double>(count) * *frame_seconds) : Json()}};
  };
  const Json json{{"version", 1},
                  {"outcome", kOutcomeNames.at(static_cast<size_t>(outcome))},
                  {"error", outcome == Outcome::done ? Json() : Json(cause)},
                  {"device", enum_name(form)},
                  {"device_reason", form_reason},
                  {"hardware", hardware},
                  {"block", block_frames},
                  {"wall_s", microseconds(wall) / 1e6},
                  {"peak_memory_bytes", peak_memory_bytes},
                  {"candidates", candidates},
                  {"frames",
                   {{"offered", frames.offered},
                    {"processed", frames.processed},
                    {"dropped", frames.dropped()},
                    {"missing", frames.missing}}},
                  {"dropped_by", {{"shed", frames.shed}, {"abandoned", frames.abandoned}}},
                  {"gaps", frames.gaps},
                  {"masked", stretch(frames.masked)},
                  {"not_searched", stretch(frames.unsearched())},
                  {"partly_searched", stretch(frames.partly_searched)},
                  {"nan_samples", nan_samples},
                  {"source_incidents", source_incidents},
                  {"end_to_end", describe(end_to_end)},
                  {"stages", describe(stages)},
                  {"sinks", describe(sinks)}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sluice
