#include "sluice/tools/plot/picture.hpp"

#include <algorithm>
#include <cmath>

#include "sluice/kernels/dedisperse/dispersion.hpp"
#include "sluice/kernels/noise/median.hpp"
#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice::plot {
namespace {

constexpr i64 kMapSide = 128;
constexpr i64 kTraceSamples = 8192;
constexpr i64 kBurstRows = 32;  // so few that a burst of S/N 10 shows
constexpr i64 kBurstColumns = 128;
constexpr double kFurthestFrame = 0x1p60;

i64 as_frames(double frames) {
  return static_cast<i64>(std::clamp(std::round(frames), 0.0, kFurthestFrame / 1024));
}

// A file that does not name its axes takes the candidate's names, in order.
void take_names(StreamInfo& stream, const CandidateNumbers& candidate) {
  if (candidate.index.size() != stream.axes.size() || stream.has_axis("freq") || stream.has_axis("sample")) return;
  std::vector<std::string> names;
  for (const auto& [name, index] : candidate.index) {
    if (name != "time") names.push_back(name);
  }
  if (std::ranges::all_of(names, [&](const std::string& name) { return stream.has_axis(name); })) return;
  if (names.size() > 1 && candidate.index[0].first != "time")
    throw InputError("the candidates' keys were reordered, and the input does not name its axes; give --pipeline");
  for (size_t axis = 1; axis < stream.axes.size(); ++axis) {
    const std::string& name = names[axis - 1];
    if (!stream.axes[axis].coordinate && name != "dm" && name != "scale") stream.axes[axis].name = name;
  }
}

// To a median of 0 and a typical deviation of 1, so that the bandpass does not hide a burst.
void level_row(std::span<double> row) {
  std::vector<double> known;
  std::ranges::copy_if(row, std::back_inserter(known), [](double value) { return std::isfinite(value); });
  if (known.empty()) return;
  const double centre = median_in_place(known);
  for (double& value : known) value = std::abs(value - centre);
  const double deviation = kDeviationsPerMedianDistance * median_in_place(known);
  for (double& value : row) value = deviation > 0 ? (value - centre) / deviation : value * 0;
}

}  // namespace

std::optional<double> CandidateNumbers::number(const std::string& name) const {
  return numbers.contains(name) ? std::optional(numbers.at(name)) : std::nullopt;
}

std::optional<u64> CandidateNumbers::index_on(const std::string& axis) const {
  const auto found = std::ranges::find(index, axis, &std::pair<std::string, u64>::first);
  return found == index.end() ? std::nullopt : std::optional(found->second);
}

std::optional<u64> Picture::Stretch::bin_of(i64 position) const {
  return position < first || position >= first + length() ? std::nullopt
                                                          : std::optional<u64>((position - first) / step);
}

Picture::Stretch Picture::Stretch::around(std::optional<u64> centre, const Axis& axis, i64 most_bins, i64 step) {
  const auto length = static_cast<i64>(axis.length);
  if (!centre) step = static_cast<i64>(ceil_div(axis.length, most_bins));
  Stretch stretch{0, std::min(most_bins, static_cast<i64>(ceil_div(axis.length, step))), step};
  const auto middle = static_cast<i64>(std::min(centre.value_or(0), axis.length));
  stretch.first = std::max<i64>(std::min(middle - (stretch.length() / 2), length - stretch.length()), 0);
  return stretch;
}

Picture::Picture(const CandidateNumbers& candidate, StreamInfo stream) : stream_(std::move(stream)) {
  constexpr u64 kMostChannels = 64;
  restarts = static_cast<u64>(std::clamp(candidate.number("restarts").value_or(0), 0.0, 0x1p53));
  take_names(stream_, candidate);
  find_frame(candidate);
  const size_t last = stream_.axes.size() - 1;
  const bool has_band = stream_.has_axis("freq") || (last == 1 && candidate.index_on("dm"));
  if (has_band) {
    plan_waterfall(candidate, stream_.has_axis("freq") ? stream_.find_axis("freq") : 1);
  } else if (stream_.has_axis("sample")) {
    plan_in_frame(candidate, stream_.find_axis("sample"), 0);
  } else if (last >= 2 && !stream_.complex) {
    plan_in_frame(candidate, last, last - 1);
  } else if (last == 1 && stream_.cells() > kMostChannels && stream_.axes[1].name != "channel") {
    plan_in_frame(candidate, 1, 0);
  } else {
    plan_trace_along_time(candidate);
  }
  if (kind == "trace") overlay_channels(candidate);
  for (const auto& [name, index] : candidate.index) {
    if (!stream_.has_axis(name) && name != "dm" && name != "scale" && name != "drift") foreign_axis = name;
  }
  if (column_axis_ == 0) {
    columns_ = frames_;
    marked_column = frames_.bin_of(static_cast<i64>(frame));
  }
  columns = columns_.bins;
  across = ruler_of(column_axis_, columns_);
  if (row_axis_ != 0) up = ruler_of(row_axis_, rows_);
  choose_cells(candidate, has_band);
  sums_.resize(columns_.bins * rows_.bins);
  counts_.resize(sums_.size());
}

// A stage that adds frames up numbers its own, but its times are still the source's.
void Picture::find_frame(const CandidateNumbers& candidate) {
  const auto own = static_cast<double>(*candidate.index_on("time"));
  const std::optional<Coordinate>& time = stream_.axes[0].coordinate;
  const std::optional<double> moment = candidate.number("coord.time");
  const double place = time && moment ? (*moment - time->start) / time->step : own;
  frame = static_cast<u64>(std::clamp(std::round(place), 0.0, kFurthestFrame));
  if (own > 0) stride_ = std::max(std::round(place / own), 1.0);
  frames_ = {static_cast<i64>(frame)};
}

void Picture::plan_waterfall(const CandidateNumbers& candidate, size_t band) {
  const Axis& axis = stream_.axes[row_axis_ = band];
  const std::optional<Coordinate> megahertz = axis.coordinate_in("MHz");
  const std::optional<double> seconds = stream_.frame_seconds();
  kind = "waterfall";
  const auto widest = static_cast<i64>(stream_.frames() / kBurstColumns);
  const i64 step = std::max<i64>(std::min(as_frames(candidate.number("width").value_or(1) * stride_ / 2), widest), 1);
  frames_ = {static_cast<i64>(frame) - (kBurstColumns / 2 * step) - (step / 2), kBurstColumns, step};

  if (const std::optional<double> line = candidate.number("coord.freq");
      line && axis.coordinate && axis.coordinate->table.empty()) {
    const auto channel = static_cast<u64>(as_frames((*line - axis.coordinate->start) / axis.coordinate->step));
    const i64 length = std::max<i64>(as_frames(candidate.number("frames").value_or(32) * stride_), 1);
    const double drift =
        candidate.number("coord.drift").value_or(0) * static_cast<double>(length) * seconds.value_or(0);
    const i64 reach = megahertz ? as_frames(std::abs(drift * 1e-6 / megahertz->step)) : 0;
    rows_ = Stretch::around(channel, axis, kMapSide, 1 + (5 * reach / 2 / kMapSide));
    marked_row = rows_.bin_of(static_cast<i64>(channel));
    const i64 frames_in_bin = 1 + ((length - 1) / kMapSide);
    frames_ = {static_cast<i64>(frame), length / frames_in_bin, frames_in_bin};
    return;
  }
  rows_ = Stretch::around(std::nullopt, axis, kBurstRows);
  levels_rows_ = true;
  const std::optional<double> dm = candidate.number("coord.dm");
  if (!dm || !megahertz || !seconds) return;
  kind = "dedispersed waterfall";
  const double top = std::max(megahertz->at(0), megahertz->at(axis.length - 1));
  for (u64 channel = 0; channel < axis.length; ++channel) {
    const double lag = kDispersionConstant * *dm * (std::pow(megahertz->at(channel), -2) - std::pow(top, -2));
    delays_.push_back(std::isfinite(lag) ? as_frames(lag / *seconds) : 0);
  }
  longest_delay_ = std::ranges::max(delays_);
}

void Picture::plan_in_frame(const CandidateNumbers& candidate, size_t column_axis, size_t row_axis) {
  kind = row_axis == 0 ? "trace" : "map";
  const auto plan_axis = [&](size_t axis, Stretch& stretch, std::optional<u64>& mark) {
    const std::optional<u64> index = candidate.index_on(stream_.axes[axis].name);
    stretch = Stretch::around(index, stream_.axes[axis], row_axis == 0 ? kTraceSamples : kMapSide);
    if (index) mark = stretch.bin_of(static_cast<i64>(*index));
  };
  plan_axis(column_axis_ = column_axis, columns_, marked_column);
  if (row_axis != 0) plan_axis(row_axis_ = row_axis, rows_, marked_row);
}

void Picture::plan_trace_along_time(const CandidateNumbers& candidate) {
  kind = "trace";
  const i64 length = std::max<i64>(as_frames(8 * candidate.number("width").value_or(1) * stride_), 400);
  const i64 step = 1 + ((length - 1) / kTraceSamples);
  frames_ = {static_cast<i64>(frame) - (length / 2), length / step, step};
}

// A coincidence, or a menu's accept, is on no one channel.
void Picture::overlay_channels(const CandidateNumbers& candidate) {
  constexpr i64 kMostTraces = 8;
  for (size_t axis = 1; axis < stream_.axes.size() && row_axis_ == 0; ++axis) {
    if (axis == column_axis_ || candidate.index_on(stream_.axes[axis].name)) continue;
    row_axis_ = axis;
    rows_ = Stretch::around(0, stream_.axes[axis], kMostTraces);
  }
}

// On the other axes it takes the candidate's position, or else the first. A band's are added up instead.
void Picture::choose_cells(const CandidateNumbers& candidate, bool adds_others) {
  taps_.assign(1, {});
  u64 stride = 1;
  for (size_t index = stream_.axes.size() - 1; index > 0; stride *= stream_.axes[index--].length) {
    const Axis& axis = stream_.axes[index];
    const std::optional<u64> own = candidate.index_on(axis.name);
    Stretch stretch{static_cast<i64>(std::min(own.value_or(0), axis.length - 1))};
    if (!own && adds_others) stretch.step = static_cast<i64>(axis.length);
    if (index == column_axis_ || index == row_axis_) stretch = index == column_axis_ ? columns_ : rows_;
    std::vector<Tap> wider;
    for (i64 position = stretch.first;
         position < std::min(stretch.first + stretch.length(), static_cast<i64>(axis.length)); ++position) {
      const u64 pixel = *stretch.bin_of(position) * (index == row_axis_ ? columns_.bins : 1);
      const i64 delay = index == row_axis_ && !delays_.empty() ? delays_[position] : 0;
      for (const Tap& tap : taps_)
        wider.push_back({tap.cell + (position * stride), tap.pixel + pixel, tap.delay + delay});
    }
    taps_ = std::move(wider);
  }
}

Ruler Picture::ruler_of(size_t axis, const Stretch& stretch) const {
  const Axis& own = stream_.axes[axis];
  const Coordinate coordinate = own.coordinate.value_or(Coordinate{});
  const auto at = [&](i64 position) {
    return coordinate.table.empty() ? coordinate.start + (coordinate.step * static_cast<double>(position))
                                    : coordinate.at(std::min<u64>(position, own.length - 1));
  };
  return {own.name + (coordinate.unit.empty() ? "" : " (" + coordinate.unit + ")"), at(stretch.first),
          at(stretch.first + stretch.length())};
}

void Picture::add(u64 number, std::span<const double> cells) {
  for (const Tap& tap : taps_) {
    const std::optional<u64> bin = frames_.bin_of(static_cast<i64>(number) - tap.delay);
    if (!bin || !std::isfinite(cells[tap.cell])) continue;
    sums_[tap.pixel + *bin] += cells[tap.cell];
    ++counts_[tap.pixel + *bin];
  }
}

std::vector<double> Picture::values() const {
  std::vector<double> means(sums_.size());
  for (size_t pixel = 0; pixel < means.size(); ++pixel)
    means[pixel] = counts_[pixel] == 0 ? NAN : sums_[pixel] / static_cast<double>(counts_[pixel]);
  for (size_t row = 0; levels_rows_ && row < means.size(); row += columns)
    level_row(std::span(means).subspan(row, columns));
  return means;
}

}  // namespace sluice::plot
