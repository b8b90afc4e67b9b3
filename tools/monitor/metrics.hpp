// A run's report as the metrics that Prometheus scrapes.
#pragma once

#include <prometheus/text_serializer.h>

#include <nlohmann/json.hpp>

#include "sluice/pipeline/control/report.hpp"
#include "sluice/stages/sinks/json_lines.hpp"

namespace sluice::monitor {

// With U+FFFD for whatever is not UTF-8.
inline std::string as_utf8(const std::string& text) {
  return nlohmann::json::parse(json_quoted(text)).get<std::string>();
}

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

class Families {
 public:
  // A name that ends in _total is a counter's.
  template <class Amount>
  void add(const std::string& name, const char* help, Amount amount, Labels labels = {}) {
    const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
    ClientMetric& metric = append(name, help, type, std::move(labels));
    metric.counter.value = metric.gauge.value = static_cast<double>(amount);
  }

  void add_histogram(const std::string& name, const char* help, const LatencySummary& times, Duration last_decade,
                     const Labels& labels = {}) {
    ClientMetric::Histogram& histogram = append(name, help, MetricType::Histogram, labels).histogram;
    histogram = {times.blocks, seconds_in(times.total)};
    for (Duration decade = std::chrono::microseconds(1); decade <= last_decade; decade *= 10) {
      for (const Duration limit : {decade, 2 * decade, 5 * decade})
        histogram.bucket.push_back({times.blocks_within(limit), seconds_in(limit)});
    }
    histogram.bucket.push_back({times.blocks, HUGE_VAL});
  }

  void add_latency(const std::string& prefix, const LatencySummary& latency, const Labels& labels) {
    add_histogram(prefix + "latency_seconds", "The latency of each block.", latency, std::chrono::seconds(1), labels);
    if (!latency.budget) return;
    add(prefix + "budget_seconds", "The latency allowed.", seconds_in(*latency.budget), labels);
    add(prefix + "budget_misses_total", "Blocks that took longer than allowed.", latency.misses, labels);
  }

  [[nodiscard]] std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  ClientMetric& append(const std::string& name, const char* help, MetricType type, Labels labels) {
    auto family = std::ranges::find(families_, "sluice_" + name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {"sluice_" + name, help, type});
    // One stray byte would make Prometheus refuse the whole scrape.
    for (ClientMetric::Label& label : labels) label.value = as_utf8(label.value);
    return family->metric.emplace_back(ClientMetric{.label = std::move(labels)});
  }

  std::vector<prometheus::MetricFamily> families_;
};

inline Labels with_label(Labels labels, const std::string& name, std::string_view value) {
  labels.push_back({name, std::string(value)});
  return labels;
}

inline void add_frames(Families& all, const Report& report) {
  const FrameCounts& frames = report.frames;
  all.add("frames_offered_total", "Frames that the source gave.", frames.offered);
  all.add("frames_processed_total", "Frames that were searched.", frames.processed);
  for (const auto& [cause, count] : frames.dropped_by())
    all.add("frames_dropped_total", "Frames offered but not searched.", count, with_label({}, "cause", cause));
  all.add("frames_missing_total", "Frames that never arrived.", frames.missing);
  all.add("frames_masked_total", "Missing frames that were bridged.", frames.masked);
  all.add("gaps_total", "Breaks in the stream.", frames.gaps);
  all.add("frame_bytes", "The size of a frame.", report.frame_bytes);
  all.add("live_fraction", "The share of the stream in which a trigger could be accepted.", report.live_fraction());
  for (const auto& [kind, count] : report.source_incidents)
    all.add("source_incidents_total", "What the source met with.", count, {{"kind", kind}});
  all.add("ring_slots", "The blocks that the ring can hold.", report.ring_slots);
  all.add("ring_filled_slots", "The blocks that it holds.", report.ring_filled);
  all.add("overloads_total", "Times that a live source found the ring full.", report.overload.times);
  all.add("held_back_seconds_total", "How long it waited for room.", seconds_in(report.overload.held_back));
}

inline void add_stage(Families& all, const StageReport& stage) {
  if (!stage.skipped_because.empty()) return;
  const Labels labels{{"stage", stage.name}};
  all.add("stage_info", "What a stage is, and where it runs.", 1,
          {labels[0], {"type", stage.type}, {"device", enum_name(stage.form)}});
  all.add_latency("stage_", stage.latency, labels);
  if (stage.candidates)
    all.add("stage_candidates_total", "Candidates found, published or not.", *stage.candidates, labels);
  if (const auto late = stage.figures.find("late_candidates"); late != stage.figures.end())
    all.add("stage_late_candidates_total", "Candidates that came after their frame was decided.", late->second, labels);
  if (stage.dead_frames) all.add(stage.type + "_dead_frames_total", "Frames in dead time.", *stage.dead_frames, labels);
  for (const CountTable& table : stage.tables) {
    for (const CountTable::Row& row : table.rows) {
      for (size_t column = 0; column < table.columns.size(); ++column) {
        all.add(stage.type + "_" + table.subject + "_total", table.help.c_str(), row.counts[column],
                {labels[0], {table.subject, row.name}, {"step", table.columns[column]}});
      }
    }
  }
}

inline void add_sink(Families& all, const SinkReport& sink, size_t number) {
  const Labels labels{{"sink", std::to_string(number)}, {"type", sink.type}, {"destination", sink.destination}};
  all.add("sink_delivered_total", "Candidates that a sink delivered.", sink.delivered, labels);
  u64 lost = 0;
  for (const auto& [cause, count] : sink.undelivered) {
    all.add("sink_undelivered_total", "Candidates that it did not, by cause.", count,
            with_label(labels, "cause", cause));
    lost += count;
  }
  all.add("sink_lost_total", "The same for all causes.", lost, labels);
  for (const auto& [what, count] : sink.counts)
    all.add("sink_counts", "What else it counts.", count, with_label(labels, "what", what));
}

inline void add_rank(Families& all, const RankReport& rank, size_t number) {
  const Labels labels{{"rank", std::to_string(number)}};
  all.add("rank_info", "Where a rank runs.", 1,
          {labels[0], {"host", rank.host}, {"device", enum_name(rank.form)}, {"hardware", rank.hardware}});
  all.add("rank_healthy", "0 while it is silent, behind or ahead, or has failed.", !rank.is_in_trouble(), labels);
  all.add("rank_frames_processed_total", "Frames that it searched.", rank.frames.processed, labels);
  all.add("rank_frames_lost_total", "Its frames that were dropped or missing.", rank.frames.unsearched(), labels);
  all.add("rank_late_candidates_total", "Its candidates that came after the farm had gone on.", rank.late_candidates,
          labels);
}

// In Prometheus's text format.
inline std::string format_metrics(const Report& report, bool healthy) {
  Families all;
  all.add("info", "The program, and where it runs.", 1,
          {{"version", SLUICE_VERSION}, {"device", enum_name(report.form)}, {"hardware", report.hardware}});
  all.add("healthy", "1 while /healthz answers 200.", healthy);
  for (const std::string_view state : enum_names(RunState{}))
    all.add("state", "1 for the state that the run is in.", state == enum_name(report.state),
            with_label({}, "state", state));
  all.add("uptime_seconds", "How long the run has gone on.", seconds_in(report.wall));
  all.add("peak_memory_bytes", "The most resident memory so far.", report.peak_memory_bytes);
  all.add("changes_total", "Settings changed, pauses and resumptions.", report.changes.size());
  add_frames(all, report);
  all.add("candidates_total", "Candidates published.", report.candidates);
  all.add_latency("", report.end_to_end, {});
  all.add_histogram("candidate_age_seconds", "From the arrival of each candidate's own frame to its publication.",
                    report.candidate_age, std::chrono::seconds(100));
  for (const StageReport& stage : report.stages) add_stage(all, stage);
  for (size_t number = 0; number < report.sinks.size(); ++number) add_sink(all, report.sinks[number], number);
  for (size_t number = 0; report.farm && number < report.farm->ranks.size(); ++number)
    add_rank(all, report.farm->ranks[number], number);
  return all.text();
}

}  // namespace sluice::monitor
