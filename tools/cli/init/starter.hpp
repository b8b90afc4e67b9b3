// Chooses the stages that `sluice init` suggests for a file.
#pragma once

#include <cmath>
#include <set>
#include <sstream>

#include "sluice/config/load.hpp"
#include "sluice/config/ready_made.hpp"
#include "sluice/config/yaml_edit.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/common/streams.hpp"
#include "sluice/tools/cli/init/record_baselines.hpp"
#include "sluice/tools/common/wording.hpp"

namespace sluice::init {

// The part of a starting pipeline that depends on the kind of data. Each is commented YAML.
struct Starter {
  std::string purpose;      // one line
  std::string source_keys;  // beyond those that were typed
  std::string stages;       // and any section after them
  std::string question{};   // for the user, where the file's axes had to be guessed
};

inline constexpr double kLevelSigmas = 6;  // Gaussian noise passes it once in a billion samples
inline constexpr u64 kMostChannelLevels = 64;

// The ready-made search for files that say what they hold. Those searches measure their own noise.
inline std::optional<std::string> ready_made_for(const SourceInfo& source) {
  constexpr double kSlowestBurstSeconds = 0.05;
  constexpr double kWidestDriftHertz = 100;
  const StreamInfo& stream = source.stream;
  if (source.format == "setiathome" || source.format == "milkyway") return source.format;
  if (source.format == "satscan") return "scan";
  if (holds_voltages(stream)) return "spectral-lines";
  if (source.format == "sigproc" && stream.axes.size() == 1) return "single-pulse";
  if (!stream.has_axis("freq")) return std::nullopt;
  const std::optional<Coordinate> freq = stream.axes[stream.find_axis("freq")].coordinate_in("Hz");
  const std::optional<double> seconds = stream.frame_seconds();
  if (!freq || !seconds) return "spectral-lines";
  if (*seconds <= kSlowestBurstSeconds) return "frb";
  return freq->table.empty() && std::abs(freq->step) <= kWidestDriftHertz ? "drift" : "spectral-lines";
}

inline Starter from_ready_made(const std::string& name) {
  const std::string text = read_pipeline_text(find_ready_made(name));
  return {.purpose = text.substr(0, text.find('\n') + 1),
          .stages = "# These are the stages of `sluice pipelines " + name + "`." + text.substr(text.find("\nstages:"))};
}

// With no more digits than the noise warrants.
inline std::string level_text(double level, double sigma, bool is_whole) {
  if (is_whole) return fmt::format("{}", std::round(level) + 0.0);
  if (sigma == 0 || level == 0) return fmt::format("{}", level);
  const double digits = std::ceil(std::log10(std::abs(level) / sigma)) + 2;
  return fmt::format("{:.{}g}", level, static_cast<int>(std::clamp(digits, 3.0, 17.0)));
}

inline u64 count_beyond(const std::vector<double>& values, const Spread& spread, double sign) {
  return std::ranges::count_if(
      values, [&](double value) { return sign * (value - spread.median) > kLevelSigmas * spread.sigma; });
}

inline std::string basis_of_level(u64 frames, u64 passed, const std::string& measured) {
  return fmt::format("    # {} sigmas of noise from the median of the first {}. There, {} would pass.\n", kLevelSigmas,
                     counted(frames, "frame"), counted(passed, measured));
}

inline Starter for_images(const StreamInfo& stream, const std::vector<double>& sample) {
  const Axis& rows = stream.axes[stream.axes.size() - 2];
  const Axis& columns = stream.axes.back();
  const auto window_on = [](const Axis& axis) { return std::min<u64>(axis.length < 16 ? 3 : 5, axis.length); };
  const bool is_whole = !is_float(stream.type);
  const std::vector<double> sums =
      window_sums(sample, rows.length, columns.length, window_on(rows), window_on(columns));
  const Spread spread = spread_of(sums, is_whole);
  Value size{.key = "size"};
  for (const Axis* axis : {&rows, &columns}) size.set(Value::of_text(axis->name, std::to_string(window_on(*axis)), {}));
  const u64 frames = sample.size() / stream.cells();
  double level = spread.median + (kLevelSigmas * spread.sigma);
  std::string basis = basis_of_level(frames, count_beyond(sums, spread, 1), "window");
  const std::vector<double> maxima = frame_maxima(sums, frames);
  if (const u64 passed = ceil_div(maxima.size(), u64{100});
      passed < maxima.size() && maxima[passed] > level && is_skewed(sums, is_whole)) {
    level = maxima[passed];
    basis = fmt::format("    # The background has a long tail, as pile-up has. About {} of the first {} would pass.\n",
                        passed, counted(frames, "frame"));
  }
  const bool is_unnamed = stream.axes.size() == 3 && rows.name == "row";
  return {
      "# An image trigger: the brightest window of each frame, if it stands out from the noise.\n",
      is_unnamed ? "  # To name the axes, give them coordinates or let one wrap (and then rename them in `size`):\n"
                   "  # axes: [time, {name: eta, start: -3.85, step: 0.1}, {name: phi, wrap: true}]\n"
                 : "",
      fmt::format(R"(stages:
  - name: sums
    type: window_sum
    {}  # about as large as a signal
  - name: hit
    type: max_find  # local_max gives every signal of a frame
{}    above: {}
)",
                  write_member(size), basis, level_text(level, spread.sigma, is_whole)),
      is_unnamed && columns.length > std::max(kMostChannelLevels, 4 * rows.length)
          ? "are its frames images? If each is a record for every channel, give --set 'axes=[time, channel, sample]'"
          : ""};
}

inline std::vector<std::vector<double>> by_channel(const std::vector<double>& sample, u64 channels, u64 record_length) {
  std::vector<std::vector<double>> series(channels);
  for (u64 at = 0; at < sample.size(); ++at) series[(at / record_length) % channels].push_back(sample[at]);
  return series;
}

inline std::string waveform_source_keys(const SourceInfo& source, bool assumes_records) {
  const std::vector<Axis>& axes = source.stream.axes;
  if (assumes_records) {
    return "  # Rows this long are taken for records. If the columns are channels, take the next line out.\n"
           "  axes: [time, sample]\n";
  }
  if (source.format == "text" && axes.size() > 1)
    return "  # Each column is a channel. `columns: [NAME, ...]` keeps only those that hold samples.\n";
  if (axes.size() == 2 && axes[1].name == "sample" && !axes[1].coordinate)
    return "  # To give times in their unit:\n  # axes: [time, {name: sample, step: 2, unit: ns}]\n";
  return "";
}

inline std::string baseline_stage(std::optional<u64> pretrigger) {
  if (!pretrigger)
    return "  # If the baseline wanders, put a `baseline` stage first. The level is then counted from 0.";
  return fmt::format("  - {{type: baseline, pretrigger: {}}}  # each record's own, from the samples before its pulse",
                     *pretrigger);
}

inline Starter for_waveforms(const SourceInfo& source, const std::vector<double>& sample, bool has_typed_axes) {
  const StreamInfo& stream = source.stream;
  const Axis& last = stream.axes.back();
  const bool assumes_records = !has_typed_axes && last.name == "channel" && last.length > kMostChannelLevels;
  const bool has_records = assumes_records || last.name == "sample";
  const u64 record_length = has_records ? last.length : 1;
  const u64 channels = stream.cells() / record_length;
  const bool has_level_each = channels <= kMostChannelLevels && stream.axes.size() <= (has_records ? 3 : 2);
  const bool is_whole = !is_float(stream.type);

  std::vector<std::vector<double>> series = by_channel(sample, has_level_each ? channels : 1, record_length);
  std::optional<u64> pretrigger;
  for (const std::vector<double>& records : series) {
    if (const std::optional<u64> own = pretrigger_for(records, record_length, is_whole))
      pretrigger = std::min(*own, pretrigger.value_or(*own));
  }
  std::vector<Spread> spreads;
  u64 over = 0;
  u64 under = 0;
  for (std::vector<double>& values : series) {
    if (pretrigger) values = without_baselines(std::move(values), record_length, *pretrigger);
    spreads.push_back(spread_of(pretrigger ? starts_of(values, record_length, *pretrigger) : values, is_whole));
    over += count_beyond(values, spreads.back(), 1);
    under += count_beyond(values, spreads.back(), -1);
  }
  const auto each_channel = [&](double medians, double sigmas) {
    std::vector<std::string> texts;
    for (const auto& [median, sigma] : spreads)
      texts.push_back(level_text((medians * median) + (sigmas * sigma), sigma, is_whole));
    return texts.size() == 1 ? texts[0] : fmt::format("[{}]", fmt::join(texts, ", "));
  };
  const bool is_negative = under > over;
  return {
      "# A discriminator: one candidate for each pulse, with its height, start, width and area.\n",
      waveform_source_keys(source, assumes_records),
      fmt::format(R"(stages:
{}
  - name: pulse
    type: threshold
{}    {}: {}  # {}
    hysteresis: {}  # so that noise on a pulse's tail does not fire again
)",
                  baseline_stage(pretrigger),
                  basis_of_level(sample.size() / stream.cells(), std::max(over, under), "sample"),
                  is_negative ? "below" : "above", each_channel(1, is_negative ? -kLevelSigmas : kLevelSigmas),
                  is_negative ? "the pulses look negative; if not, use `above`" : "for negative pulses, use `below`",
                  each_channel(0, kLevelSigmas - 1)),
      assumes_records ? "is each row a record? If its columns are channels, give --set 'axes=[time, channel]'" : ""};
}

inline bool rises_throughout(const std::vector<double>& series) {
  constexpr size_t kLeastLength = 16;
  return series.size() >= kLeastLength && std::ranges::adjacent_find(series, std::not_fn(std::less())) == series.end();
}

// How `columns` can pick each column: by name if the names are distinct, or else by number. None if a number would be
// taken for a name.
inline std::vector<std::string> column_names(const StreamInfo& table) {
  std::vector<std::string> names;
  std::istringstream header(table.metadata.contains("columns") ? table.metadata.at("columns") + "," : "");
  for (std::string name; std::getline(header, name, ',');) names.emplace_back(without_spaces(name));
  const std::set distinct(names.begin(), names.end());
  if (names.size() == table.cells() && distinct.size() == names.size() && !distinct.contains("")) return names;
  std::vector<std::string> numbers(table.cells());
  for (u64 column = 0; column < numbers.size(); ++column) {
    numbers[column] = std::to_string(column);
    if (distinct.contains(numbers[column])) return {};
  }
  return numbers;
}

// A column of times or row numbers is no channel.
inline std::optional<Starter> for_table_with_clock(SourceInfo source, const std::vector<double>& sample) {
  const std::vector<std::string> names = column_names(source.stream);
  if (names.empty()) return std::nullopt;
  std::vector<bool> is_clock;
  for (const std::vector<double>& series : by_channel(sample, names.size(), 1))
    is_clock.push_back(rises_throughout(series));
  Value columns{.kind = Value::Kind::list, .key = "columns"};
  for (size_t column = 0; column < names.size(); ++column) {
    if (!is_clock[column]) columns.items.push_back(Value::of_text("", names[column], {}));
  }
  if (columns.items.empty() || columns.items.size() == names.size()) return std::nullopt;

  std::vector<double> kept;
  for (size_t at = 0; at < sample.size(); ++at) {
    if (!is_clock[at % names.size()]) kept.push_back(sample[at]);
  }
  source.stream.axes[1].length = columns.items.size();
  Starter starter = for_waveforms(source, kept, /*has_typed_axes=*/true);
  starter.source_keys = "  " + write_member(columns) + "  # the rest only rise, as times do\n";
  return starter;
}

// It may read the start of the plan's source, to set a level.
inline Starter starter_for(Plan& reading) {
  const SourceInfo& source = reading.source_info;
  if (const auto name = ready_made_for(source)) return from_ready_made(*name);
  const std::vector<double> sample = read_sample(reading);
  if (std::ranges::none_of(sample, [](double value) { return std::isfinite(value); }))
    throw InputError("the start of the file has no samples to take a level from");
  if (source.stream.axes.size() > 2 && source.stream.axes.back().name != "sample")
    return for_images(source.stream, sample);
  const auto is_typed = [&](const char* key) { return reading.document.find("source")->find(key) != nullptr; };
  if (source.format == "text" && source.stream.cells() <= kMostChannelLevels && !is_typed("columns") &&
      !is_typed("axes")) {
    if (std::optional<Starter> starter = for_table_with_clock(source, sample)) return *starter;
  }
  return for_waveforms(source, sample, is_typed("axes"));
}

}  // namespace sluice::init
