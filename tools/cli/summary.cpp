#include "sluice/tools/cli/summary.hpp"

#include <cmath>

#include "sluice/tools/common/wording.hpp"

namespace sluice {
namespace {

using Row = std::vector<std::string>;

// A key of the report, as a person reads it.
std::string in_words(std::string key) {
  std::ranges::replace(key, '_', ' ');
  return key;
}

Row latency_row(const std::string& name, const std::string& device, const LatencySummary& latency) {
  Row row{name, device};
  for (const Duration time : {latency.p50, latency.p99, latency.p999, latency.max})
    row.push_back(latency.blocks == 0 ? "-" : format_duration(time));
  row.push_back(latency.budget ? format_duration(*latency.budget) : "-");
  row.push_back(latency.budget ? with_commas(latency.misses) : "-");
  return row;
}

std::string describe_overload(const Overload& overload) {
  std::string text = overload.times == 0 ? "blocks were shed" : "the ring was full " + counted(overload.times, "time");
  if (overload.held_back > Duration{}) text += ", and the source held back for " + format_duration(overload.held_back);
  if (overload.cause.empty()) return text;
  return fmt::format("{}; {} took {:.0f}% of the time then", text, overload.cause, 100 * overload.share);
}

std::string count_tables(const Report& report) {
  std::string text;
  for (const StageReport& stage : report.stages) {
    for (const CountTable& table : stage.tables) {
      std::vector<Row> rows{{table.name() + " of " + stage.name}};
      for (const std::string& column : table.columns) rows[0].push_back(in_words(column));
      for (const CountTable::Row& row : table.rows) {
        Row& cells = rows.emplace_back(Row{row.name});
        for (const u64 count : row.counts) cells.push_back(with_commas(count));
      }
      text += format_table(rows, 1) + "\n";
    }
  }
  return text;
}

std::vector<Row> count_rows(const Report& report) {
  const FrameCounts& frames = report.frames;
  const double rate =
      static_cast<double>(frames.processed - report.resumed_frames) / std::max(seconds_in(report.wall), 1e-9);
  std::vector<Row> rows{
      {"device", fmt::format("{} on {} ({})", enum_name(report.form), report.hardware, report.form_reason)},
      {"frames",
       fmt::format("{} offered, {} processed, {} dropped, {} missing", with_commas(frames.offered),
                   with_commas(frames.processed), with_commas(frames.dropped()), with_commas(frames.missing))},
      {"time", fmt::format("{}: {}frames/s, {}B/s", format_duration(report.wall), format_rate(rate),
                           format_rate(rate * static_cast<double>(report.frame_bytes)))},
      {"candidates", with_commas(report.candidates)}};
  const auto add_if_any = [&](const std::string& label, u64 count, std::string_view what) {
    if (count != 0) rows.push_back({label, fmt::format("{} {}", with_commas(count), what)});
  };
  if (report.resumed_at)
    rows.push_back(
        {"resumed", fmt::format("at frame {}; counts cover the whole job", with_commas(*report.resumed_at))});
  add_if_any("dropped", frames.shed, "shed to get back within budget");
  add_if_any("dropped", frames.abandoned, "abandoned when the run failed");
  add_if_any("dropped", frames.overload,
             fmt::format("while the ring was full ({})", enum_name(report.overload.policy)));
  add_if_any("dropped", frames.paused, "while paused");
  add_if_any("dropped", frames.silent, "lost with ranks that were silent or behind");
  if (report.overload.times != 0 || frames.shed != 0) rows.push_back({"overload", describe_overload(report.overload)});
  if (report.live_fraction() < 1) rows.push_back({"live fraction", fmt::format("{:.6g}", report.live_fraction())});
  for (const Change& change : report.changes) rows.push_back({"change", change.describe()});
  add_if_any("gaps", frames.gaps, "in the stream");
  const auto lasting = [&](u64 count, std::string_view what) {
    const double seconds = static_cast<double>(count) * report.frame_seconds.value_or(0);
    return fmt::format("frames{}{}", report.frame_seconds ? fmt::format(" ({:.6g} s)", seconds) : "", what);
  };
  add_if_any("not searched", frames.unsearched(), lasting(frames.unsearched(), ""));
  add_if_any("masked", frames.masked, lasting(frames.masked, " of those, to bridge gaps"));
  add_if_any("partly searched", frames.partly_searched,
             lasting(frames.partly_searched, " at gaps, ends and stops, which not every window or trial reached"));
  for (const StageReport& stage : report.stages) {
    for (const auto& [name, value] : stage.figures) rows.push_back({stage.name, describe_figure(name, value, 4)});
    for (const auto& [name, holds] : stage.flags) {
      if (holds) rows.push_back({stage.name, in_words(name)});
    }
  }
  add_if_any("NaN", report.nan_samples, "in the source's samples");
  for (const auto& [cause, count] : report.source_incidents) add_if_any("source", count, in_words(cause));
  for (const SinkReport& sink : report.sinks) {
    for (const auto& [cause, count] : sink.undelivered)
      add_if_any("undelivered", count, fmt::format("to {}: {}", sink.destination, in_words(cause)));
    for (const auto& [name, count] : sink.counts) add_if_any(sink.type, count, in_words(name));
  }
  return rows;
}

}  // namespace

std::string describe_figure(const std::string& key, double value, int digits) {
  constexpr double kLargestCount = 0x1p53;  // past it, every double is whole
  if (value == std::trunc(value) && std::abs(value) < kLargestCount)
    return fmt::format("{} {}{}", in_words(key), value < 0 ? "-" : "", with_commas(static_cast<u64>(std::abs(value))));
  return fmt::format("{} {:.{}g}", in_words(key), value, digits);
}

std::string format_farm(const FarmReport& farm, bool has_run) {
  const bool shares = farm.cut != Cut::own_inputs;
  const auto only_planned = [&](Row row) {
    if (!has_run) row = {row[0], row[1], row[2], row[4]};
    return row;
  };
  std::vector<Row> rows{only_planned({"rank", "host", "device", "state", "threads", "frames", "lost",
                                      shares ? "overlap" : "candidates", shares ? "busy" : "late"})};
  for (const RankReport& rank : farm.ranks) {
    rows.push_back(only_planned(
        {std::to_string(rows.size() - 1), rank.host, enum_name(rank.form) + " on " + rank.hardware,
         enum_name(rank.state), with_commas(rank.threads), with_commas(rank.frames.processed),
         with_commas(rank.frames.unsearched()), with_commas(shares ? rank.overlap_frames : rank.candidates),
         shares ? format_duration(rank.busy) : with_commas(rank.late_candidates)}));
  }
  return fmt::format("{}, {}{}{}\n{}", counted(farm.ranks.size(), "rank"), in_words(enum_name(farm.cut)),
                     farm.reason.empty() ? "" : ": ", farm.reason, format_table(rows, has_run ? 4 : 3));
}

std::string format_summary(const Report& report) {
  std::vector<Row> latencies{{"latency per block", "device", "p50", "p99", "p99.9", "max", "budget", "misses"}};
  for (const StageReport& stage : report.stages) {
    if (stage.is_absorbed || !stage.skipped_because.empty()) continue;
    std::vector<std::string> names = stage.fused_with;
    names.push_back(stage.name);
    latencies.push_back(latency_row(fmt::format("{}", fmt::join(names, "+")), enum_name(stage.form), stage.latency));
  }
  latencies.push_back(latency_row("end to end", "", report.end_to_end));
  if (report.candidate_age.blocks != 0) latencies.push_back(latency_row("age of candidates", "", report.candidate_age));
  return format_table(count_rows(report), 2) + "\n" +
         (report.farm ? format_farm(*report.farm, /*has_run=*/true) + "\n" : "") + count_tables(report) +
         format_table(latencies, 2);
}

}  // namespace sluice
