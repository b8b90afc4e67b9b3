// Gathers the samples around one candidate into a trace or an image.
#pragma once

#include <fmt/format.h>

#include "sluice/kernels/dedisperse/dispersion.hpp"
#include "sluice/pipeline/stream.hpp"
#include "sluice/tools/common/cell_reader.hpp"
#include "sluice/tools/common/json_lines_file.hpp"

namespace sluice::plot {

inline constexpr i64 kMapSide = 128;
inline constexpr i64 kTraceSamples = 8192;
inline constexpr i64 kBurstRows = 32;  // so few that a burst of S/N 10 shows
inline constexpr i64 kBurstColumns = 128;
inline constexpr double kFurthestFrame = 0x1p60;

inline i64 as_frames(double frames) {
  return static_cast<i64>(std::clamp(std::round(frames), 0.0, kFurthestFrame / 1024));
}

// To a median of 0 and a typical deviation of 1, so that the bandpass does not hide a burst.
inline void level_row(std::span<double> row) {
  std::vector<double> distances(row.begin(), row.end());
  const double centre = finite_median(distances);
  for (double& value : distances) value = std::abs(value - centre);
  const double deviation = kDeviationsPerMedianDistance * finite_median(distances);
  for (double& value : row) value = deviation > 0 ? (value - centre) / deviation : value * 0;
}

// Positions on one axis, in bins.
struct Binning {
  i64 first = 0;
  i64 bins = 1;
  i64 step = 1;

  [[nodiscard]] i64 length() const { return bins * step; }
  [[nodiscard]] std::optional<u64> bin_of(i64 position) const {
    return position < first || position >= first + length() ? std::nullopt
                                                            : std::optional<u64>((position - first) / step);
  }
  // Moved, and if need be shortened, to lie within the axis.
  static Binning around(std::optional<u64> centre, const Axis& axis, i64 most_bins, i64 step = 1) {
    const auto length = static_cast<i64>(axis.length);
    if (!centre) step = static_cast<i64>(ceil_div(axis.length, most_bins));
    Binning binning{0, std::min(most_bins, static_cast<i64>(ceil_div(axis.length, step))), step};
    const auto middle = static_cast<i64>(std::min(centre.value_or(0), axis.length));
    binning.first = std::max<i64>(std::min(middle - (binning.length() / 2), length - binning.length()), 0);
    return binning;
  }
};

// The data around one candidate, gathered as the frames go by.
class Cutout {
 public:
  Cutout(CandidateJson candidate, StreamInfo stream) : candidate_(std::move(candidate)), stream_(std::move(stream)) {
    constexpr u64 kMostChannels = 64;
    restarts = static_cast<u64>(std::clamp(number("/restarts").value_or(0), 0.0, 0x1p53));
    take_names();
    find_frame();
    const size_t last = stream_.axes.size() - 1;
    const bool has_band = stream_.has_axis("freq") || (last == 1 && index_on("dm"));
    if (has_band) {
      plan_waterfall(stream_.has_axis("freq") ? stream_.find_axis("freq") : 1);
    } else if (stream_.has_axis("sample")) {
      plan_in_frame(stream_.find_axis("sample"), 0);
    } else if (last >= 2 && !stream_.complex) {
      plan_in_frame(last, last - 1);
    } else if (last == 1 && stream_.cells() > kMostChannels && stream_.axes[1].name != "channel") {
      plan_in_frame(1, 0);
    } else {
      plan_trace_along_time();
    }
    if (kind_ == "trace") overlay_channels();
    for (const auto& axis : candidate_["index"].items()) {
      const std::string& name = axis.key();
      if (!stream_.has_axis(name) && name != "dm" && name != "scale" && name != "drift") foreign_axis = name;
    }
    if (column_axis_ == 0) {
      columns_ = frames_;
      marked_column_ = frames_.bin_of(static_cast<i64>(frame_));
    }
    choose_cells(has_band);
    sums_.resize(columns_.bins * rows_.bins);
    counts_.resize(sums_.size());
  }

  [[nodiscard]] u64 first_frame() const { return static_cast<u64>(std::max<i64>(frames_.first, 0)); }
  [[nodiscard]] u64 end_frame() const { return static_cast<u64>(frames_.first + frames_.length() + longest_delay_); }
  void add(u64 frame, std::span<const double> cells) {
    for (const Pick& pick : picks_) {
      const std::optional<u64> bin = frames_.bin_of(static_cast<i64>(frame) - pick.delay);
      if (!bin || !std::isfinite(cells[pick.cell])) continue;
      sums_[pick.pixel + *bin] += cells[pick.cell];
      ++counts_[pick.pixel + *bin];
    }
  }

  // Row by row, from the bottom. NaN where no frame came.
  [[nodiscard]] std::vector<double> values() const {
    std::vector<double> means(sums_.size());
    for (size_t pixel = 0; pixel < means.size(); ++pixel)
      means[pixel] = counts_[pixel] == 0 ? NAN : sums_[pixel] / static_cast<double>(counts_[pixel]);
    for (size_t row = 0; levels_rows_ && row < means.size(); row += columns_.bins)
      level_row(std::span(means).subspan(row, columns_.bins));
    return means;
  }

  // For the page's script.
  [[nodiscard]] CandidateJson to_json() const {
    const auto mark = [](const std::optional<u64>& place) { return place ? CandidateJson(*place) : CandidateJson(); };
    std::vector<double> rounded = values();
    for (double& value : rounded) value = std::strtod(fmt::format("{:.7g}", value).c_str(), nullptr);
    const CandidateJson stage = candidate_.value("stage", CandidateJson());
    return {{"title", fmt::format("{} at frame {}: {}", stage.is_string() ? stage.get<std::string>() : "candidate",
                                  frame_, kind_)},
            {"candidate", candidate_.dump()},
            {"kind", kind_},
            {"columns", columns_.bins},
            {"column", mark(marked_column_)},
            {"row", mark(marked_row_)},
            {"across", ruler_of(column_axis_, columns_)},
            {"up", ruler_of(row_axis_, rows_)},
            {"values", rounded}};
  }

  u64 restarts = 0;          // of the sender, before its frames
  std::string foreign_axis;  // one of the candidate's that the input lacks

 private:
  // One of the candidate's numbers, if it has it.
  [[nodiscard]] std::optional<double> number(const std::string& pointer) const {
    const CandidateJson found = candidate_.value(CandidateJson::json_pointer(pointer), CandidateJson());
    return found.is_number() ? std::optional(found.get<double>()) : std::nullopt;
  }

  [[nodiscard]] std::optional<u64> index_on(const std::string& axis) const {
    return candidate_["index"].contains(axis) ? std::optional(candidate_["index"][axis].get<u64>()) : std::nullopt;
  }

  // A file that does not name its axes takes the candidate's names, in order.
  void take_names() {
    const CandidateJson& index = candidate_["index"];
    if (index.size() != stream_.axes.size() || stream_.has_axis("freq") || stream_.has_axis("sample")) return;
    std::vector<std::string> names;
    for (const auto& axis : index.items()) {
      if (axis.key() != "time") names.push_back(axis.key());
    }
    if (std::ranges::all_of(names, [&](const std::string& name) { return stream_.has_axis(name); })) return;
    if (names.size() > 1 && index.begin().key() != "time")
      throw InputError("the candidates' keys were reordered, and the input does not name its axes; give --pipeline");
    for (size_t axis = 1; axis < stream_.axes.size(); ++axis) {
      const std::string& name = names[axis - 1];
      if (!stream_.axes[axis].coordinate && name != "dm" && name != "scale") stream_.axes[axis].name = name;
    }
  }

  // A stage that adds frames up numbers its own, but its times are still the source's.
  void find_frame() {
    const auto own = static_cast<double>(*index_on("time"));
    const std::optional<Coordinate>& time = stream_.axes[0].coordinate;
    const std::optional<double> moment = number("/coord/time");
    const double place = time && moment ? (*moment - time->start) / time->step : own;
    frame_ = static_cast<u64>(std::clamp(std::round(place), 0.0, kFurthestFrame));
    if (own > 0) stride_ = std::max(std::round(place / own), 1.0);
    frames_ = {static_cast<i64>(frame_)};
  }

  void plan_waterfall(size_t band) {
    const Axis& axis = stream_.axes[row_axis_ = band];
    const std::optional<Coordinate> megahertz = axis.coordinate_in("MHz");
    const std::optional<double> seconds = stream_.frame_seconds();
    kind_ = "waterfall";
    const auto widest = static_cast<i64>(stream_.frames() / kBurstColumns);
    const i64 step = std::max<i64>(std::min(as_frames(number("/width").value_or(1) * stride_ / 2), widest), 1);
    frames_ = {static_cast<i64>(frame_) - (kBurstColumns / 2 * step) - (step / 2), kBurstColumns, step};

    if (const std::optional<double> line = number("/coord/freq");
        line && axis.coordinate && axis.coordinate->table.empty()) {
      const auto channel = static_cast<u64>(as_frames((*line - axis.coordinate->start) / axis.coordinate->step));
      const i64 length = std::max<i64>(as_frames(number("/frames").value_or(32) * stride_), 1);
      const double drift = number("/coord/drift").value_or(0) * static_cast<double>(length) * seconds.value_or(0);
      const i64 reach = megahertz ? as_frames(std::abs(drift * 1e-6 / megahertz->step)) : 0;
      rows_ = Binning::around(channel, axis, kMapSide, 1 + (5 * reach / 2 / kMapSide));
      marked_row_ = rows_.bin_of(static_cast<i64>(channel));
      const i64 frames_in_bin = 1 + ((length - 1) / kMapSide);
      frames_ = {static_cast<i64>(frame_), length / frames_in_bin, frames_in_bin};
      return;
    }
    rows_ = Binning::around(std::nullopt, axis, kBurstRows);
    levels_rows_ = true;
    const std::optional<double> dm = number("/coord/dm");
    if (!dm || !megahertz || !seconds) return;
    kind_ = "dedispersed waterfall";
    const double top = std::max(megahertz->at(0), megahertz->at(axis.length - 1));
    for (u64 channel = 0; channel < axis.length; ++channel) {
      const double lag = kDispersionConstant * *dm * (std::pow(megahertz->at(channel), -2) - std::pow(top, -2));
      delays_.push_back(std::isfinite(lag) ? as_frames(lag / *seconds) : 0);
    }
    longest_delay_ = std::ranges::max(delays_);
  }

  void plan_in_frame(size_t column_axis, size_t row_axis) {
    kind_ = row_axis == 0 ? "trace" : "map";
    const auto plan_axis = [&](size_t axis, Binning& binning, std::optional<u64>& mark) {
      const std::optional<u64> index = index_on(stream_.axes[axis].name);
      binning = Binning::around(index, stream_.axes[axis], row_axis == 0 ? kTraceSamples : kMapSide);
      if (index) mark = binning.bin_of(static_cast<i64>(*index));
    };
    plan_axis(column_axis_ = column_axis, columns_, marked_column_);
    if (row_axis != 0) plan_axis(row_axis_ = row_axis, rows_, marked_row_);
  }

  void plan_trace_along_time() {
    kind_ = "trace";
    const i64 length = std::max<i64>(as_frames(8 * number("/width").value_or(1) * stride_), 400);
    const i64 step = 1 + ((length - 1) / kTraceSamples);
    frames_ = {static_cast<i64>(frame_) - (length / 2), length / step, step};
  }

  // A coincidence, or a menu's accept, belongs to no single channel.
  void overlay_channels() {
    constexpr i64 kMostTraces = 8;
    for (size_t axis = 1; axis < stream_.axes.size() && row_axis_ == 0; ++axis) {
      if (axis == column_axis_ || index_on(stream_.axes[axis].name)) continue;
      row_axis_ = axis;
      rows_ = Binning::around(0, stream_.axes[axis], kMostTraces);
    }
  }

  // On the other axes it takes the candidate's position, or else the first. A band's are added up instead.
  void choose_cells(bool adds_others) {
    picks_.assign(1, {});
    u64 stride = 1;
    for (size_t index = stream_.axes.size() - 1; index > 0; stride *= stream_.axes[index--].length) {
      const Axis& axis = stream_.axes[index];
      const std::optional<u64> own = index_on(axis.name);
      Binning binning{static_cast<i64>(std::min(own.value_or(0), axis.length - 1))};
      if (!own && adds_others) binning.step = static_cast<i64>(axis.length);
      if (index == column_axis_ || index == row_axis_) binning = index == column_axis_ ? columns_ : rows_;
      std::vector<Pick> wider;
      for (i64 position = binning.first;
           position < std::min(binning.first + binning.length(), static_cast<i64>(axis.length)); ++position) {
        const u64 pixel = *binning.bin_of(position) * (index == row_axis_ ? columns_.bins : 1);
        const i64 delay = index == row_axis_ && !delays_.empty() ? delays_[position] : 0;
        for (const Pick& pick : picks_)
          wider.push_back({pick.cell + (position * stride), pick.pixel + pixel, pick.delay + delay});
      }
      picks_ = std::move(wider);
    }
  }

  [[nodiscard]] CandidateJson ruler_of(size_t axis, const Binning& binning) const {
    const Axis& own = stream_.axes[axis];
    const Coordinate coordinate = own.coordinate.value_or(Coordinate{});
    const auto at = [&](i64 position) {
      return coordinate.table.empty() ? coordinate.start + (coordinate.step * static_cast<double>(position))
                                      : coordinate.at(std::min<u64>(position, own.length - 1));
    };
    return {{"name", own.name},
            {"unit", coordinate.unit},
            {"from", at(binning.first)},
            {"to", at(binning.first + binning.length())}};
  }

  // A cell of the frame that is drawn.
  struct Pick {
    u64 cell;
    u64 pixel;  // if time runs across, that of its row's first column
    i64 delay;
  };

  CandidateJson candidate_;
  StreamInfo stream_;
  std::string kind_;
  u64 frame_ = 0;  // the candidate's, in the source
  double stride_ = 1;
  Binning frames_;
  size_t column_axis_ = 0;
  size_t row_axis_ = 0;  // 0 for a single row
  Binning columns_;
  Binning rows_;
  std::optional<u64> marked_column_;
  std::optional<u64> marked_row_;
  std::vector<i64> delays_;  // along the row axis
  i64 longest_delay_ = 0;
  bool levels_rows_ = false;
  std::vector<Pick> picks_;
  std::vector<double> sums_;
  std::vector<u64> counts_;
};

}  // namespace sluice::plot
