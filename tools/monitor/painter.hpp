// Chooses the kind of picture that suits the source, and makes it from previews, as JSON that is small enough to send.
// Places in a picture run from 0 to 1 along each side.
#pragma once

#include <nlohmann/json.hpp>

#include "sluice/tools/common/cell_reader.hpp"
#include "sluice/tools/monitor/recent_candidates.hpp"

namespace sluice::monitor {

using Picture = nlohmann::json;

inline constexpr u64 kMostTraces = 8;
inline constexpr u64 kMostBins = 128;
inline constexpr u64 kMostTraceBins = 1024;
inline constexpr u64 kPastColumns = 360;
inline constexpr size_t kMostMarks = 200;

inline double real(u64 count) {
  return static_cast<double>(count);
}

// A preview has no tables, so scaled rows show as they are stored.
inline StreamInfo without_row_scales(StreamInfo stream) {
  stream.scaled_row_frames.reset();
  return stream;
}

inline Picture side_of(const std::string& name, const std::string& unit, double from, double to) {
  return {{"name", name}, {"unit", unit}, {"from", from}, {"to", to}};
}

// Its coordinates, if they are evenly spaced, or else its indices.
inline Picture side_of(const Axis& axis) {
  const double last = real(axis.length - 1);
  Picture indices = side_of(axis.name, "", -0.5, last + 0.5);
  if (!axis.coordinate || axis.length < 2) return indices;
  const Coordinate& coordinate = *axis.coordinate;
  const double start = coordinate.at(0);
  const double step = (coordinate.at(axis.length - 1) - start) / last;
  for (u64 index = 0; index < coordinate.table.size(); ++index) {
    if (std::abs(coordinate.table[index] - start - (step * real(index))) > std::abs(step) / 2) return indices;
  }
  return step == 0 ? indices : side_of(axis.name, coordinate.unit, start - (step / 2), start + (step * (last + 0.5)));
}

// Where a candidate lies along an axis of the source, whose indices a stage may have summed in groups. NaN if it
// has no such axis.
inline double place_along(const Axis& source, const Schema& schema, u64 cell) {
  for (size_t number = schema.axes.size(); number-- > 1; cell /= schema.axes[number].length) {
    const Axis& axis = schema.axes[number];
    if (axis.name != source.name) continue;
    const u64 index = axis.first_index + (cell % axis.length);
    if (axis.coordinate && source.coordinate && source.coordinate->table.empty()) {
      const double steps = (axis.coordinate->at(index) - source.coordinate->start) / source.coordinate->step;
      return (steps + 0.5) / real(source.length);
    }
    const u64 group = std::max<u64>(source.length / (axis.length + (2 * axis.first_index)), 1);
    return (real(index) + 0.5) * real(group) / real(std::max(source.length, axis.length));
  }
  return NAN;
}

// The curve of a pulse that is at `x` at the highest frequency, and `sweep` later at the lowest.
inline std::vector<std::array<double, 2>> dispersed_track(const Axis& band, double x, double sweep) {
  constexpr u64 kSteps = 16;
  const auto delay = [&](u64 channel) { return std::pow(band.coordinate->at(channel), -2); };
  const double least = std::min(delay(0), delay(band.length - 1));
  const double range = std::abs(delay(0) - delay(band.length - 1));
  std::vector<std::array<double, 2>> track;
  for (u64 step = 0; step <= kSteps; ++step) {
    const u64 channel = step * (band.length - 1) / kSteps;
    track.push_back({x + (sweep * (delay(channel) - least) / range), (real(channel) + 0.5) / real(band.length)});
  }
  return track;
}

class Painter {
 public:
  explicit Painter(const Plan& plan) : stream_(plan.source_info.stream), catalog_(plan.catalog) {
    for (const Schema& schema : catalog_) lookahead_ = std::max(lookahead_, schema.published ? schema.lookahead : 0);
    choose_layout();
    x_.bins = std::min(x_.axis.length, kind_ == "trace" ? kMostTraceBins : kMostBins);
    y_.bins = std::min(y_.axis.length, kMostBins);
    if (stream_.scale && stream_.scale->factor > 0 && !stream_.complex) scale_ = *stream_.scale;
  }

  // Whether the picture is of the recent past, and not of one frame.
  [[nodiscard]] bool rolls() const { return rolls_; }
  // The most source frames from a published candidate to the frame that decides it.
  [[nodiscard]] u64 lookahead() const { return lookahead_; }

  // Of the preview's last frame that has a candidate, or else of its last.
  [[nodiscard]] Picture paint_frame(const Preview& preview, std::span<const ShownCandidate> candidates) {
    // The first of the source frames [first, end) that a candidate's frame covers.
    const auto frame_within = [&](const ShownCandidate& shown, u64 first, u64 end) -> std::optional<u64> {
      const u64 stride = catalog_[shown.candidate.stage].stride;
      const u64 begin = shown.candidate.frame * stride;
      if (shown.candidate.restarts != preview.restarts || begin >= end || saturating_add(begin, stride) <= first)
        return {};
      return std::max(begin, first);
    };
    const u64 end = preview.first + preview.frames;
    u64 frame = end - 1;
    for (const ShownCandidate& shown : candidates) frame = frame_within(shown, preview.first, end).value_or(frame);
    Picture picture = blank(frame);
    for (const ShownCandidate& shown : candidates) {
      if (picture["marks"].size() < kMostMarks && frame_within(shown, frame, frame + 1))
        picture["marks"].push_back(mark_of(shown.candidate));
    }

    std::vector<Bin> bins(x_.bins * y_.bins);
    add_frame(preview, frame, bins);
    append_extremes(picture, bins);
    for (u64 column = 0; column < x_.bins; ++column)
      picture["columns"].push_back(real(ceil_div(column * x_.axis.length, x_.bins)) / real(x_.axis.length));
    return picture;
  }

  void roll(const Preview& preview, double frames_per_second) {
    constexpr double kLeastSeconds = 20;
    constexpr double kMostSeconds = 600;
    constexpr double kLeastFrames = 64;
    // Long enough that a candidate is still in the picture when it has been decided.
    const double wanted =
        std::clamp(2 * real(lookahead_), kLeastSeconds * frames_per_second, kMostSeconds * frames_per_second);
    span_ = static_cast<u64>(std::clamp(wanted, kLeastFrames, 1e18));
    const u64 width = ceil_div(span_, kPastColumns);

    if (preview.restarts != restarts_ || preview.first < end_) past_.clear();
    restarts_ = preview.restarts;
    end_ = preview.first + preview.frames;
    for (u64 frame = preview.first; frame < end_; ++frame) {
      if (past_.empty() || frame - past_.back().first >= width) past_.push_back({frame, 0, std::vector<Bin>(y_.bins)});
      add_frame(preview, frame, past_.back().bins);
      ++past_.back().frames;
      if (past_.size() > 2 * kPastColumns) past_.pop_front();
    }
    while (end_ - past_.front().first > span_) past_.pop_front();
  }

  // After roll().
  [[nodiscard]] Picture paint_past(std::span<const ShownCandidate> candidates) const {
    Picture picture = blank(end_ - 1);
    const std::optional<double> seconds = stream_.frame_seconds();
    picture["x"] = side_of(stream_.axes[0].name, seconds ? "s" : "frames", -real(span_) * seconds.value_or(1), 0);
    const auto place_of = [&](u64 frame) { return 1 - (real(end_ - frame) / real(span_)); };

    u64 seen = 0;
    for (const Column& column : past_) {
      seen += column.frames;
      picture["columns"].push_back(place_of(column.first));
      if (kind_ == "trace") append_extremes(picture, column.bins);
    }
    picture["coverage"] = real(seen) / real(end_ - past_.front().first);
    if (kind_ == "waterfall") flatten_bands(picture);

    for (const ShownCandidate& shown : candidates.last(std::min(candidates.size(), kMostMarks))) {
      const Schema& schema = catalog_[shown.candidate.stage];
      const u64 frame = shown.candidate.frame * schema.stride;
      if (shown.candidate.restarts != restarts_ || frame >= end_ || end_ - frame > span_) continue;
      Picture& mark = picture["marks"].emplace_back(mark_of(shown.candidate));
      mark["x"] = place_of(frame) + (0.5 / real(span_));
      const u64 sweep = schema.sweep_of(shown.candidate.cell) * schema.stride;
      if (sweep != 0 && std::isnan(mark["y"].get<double>()) && y_.axis.coordinate)
        mark["track"] = dispersed_track(y_.axis, mark["x"], real(sweep) / real(span_));
    }
    return picture;
  }

 private:
  // How a frame's cells fall on one side of the picture.
  struct Projection {
    Axis axis{.length = 1};
    u64 stride = 1;
    u64 bins = 1;

    [[nodiscard]] u64 bin_of(u64 cell) const {
      return bins == 1 ? 0 : cell / stride % axis.length * bins / axis.length;
    }
  };

  struct Bin {
    double low = NAN;
    double high = low;
    double sum = 0;
    double count = 0;
  };

  struct Column {
    u64 first = 0;
    u64 frames = 0;  // that were seen
    std::vector<Bin> bins;
  };

  void choose_layout() {
    std::vector<Projection> wide;
    u64 stride = stream_.cells();
    for (const Axis& axis : std::span(stream_.axes).subspan(1)) {
      stride /= axis.length;
      if (axis.length > 1) wide.push_back({axis, stride});
    }
    const auto named = [&](std::string_view name) {
      return std::ranges::find_if(wide, [&](const Projection& side) { return side.axis.name == name; });
    };
    const auto sample = named("sample");
    const auto freq = named("freq");

    if (sample != wide.end() && wide.size() <= 2 && stream_.cells() / sample->axis.length <= kMostTraces) {
      kind_ = "trace";
      x_ = *sample;
      wide.erase(sample);
      if (!wide.empty()) y_ = wide.front();
    } else if (stream_.cells() <= kMostTraces) {
      kind_ = "trace";
      rolls_ = true;
      y_ = wide.size() == 1 ? wide.front() : Projection{{.name = "cell", .length = stream_.cells()}};
    } else if (freq != wide.end() || wide.size() == 1) {
      kind_ = "waterfall";
      rolls_ = true;
      y_ = freq != wide.end() ? *freq : wide.front();
    } else {
      x_ = wide[wide.size() - 2];
      y_ = wide.back();
    }
  }

  // The rest is added: `columns`, where each begins; `values`, column by column, with null where there is nothing to
  // show; and for a trace, whose values are the highest samples, `lows`.
  [[nodiscard]] Picture blank(u64 frame) const {
    return {{"kind", kind_},
            {"rolling", rolls_},               // x is then time, which ends at `frame`
            {"frame", std::to_string(frame)},  // a JavaScript number has only 53 bits
            {"coverage", 1},                   // the share of its frames that were looked at
            {"x", side_of(x_.axis)},
            {"y", side_of(y_.axis)},  // of a trace, its channels
            {"unit", scale_.unit},
            {"rows", y_.bins},
            {"marks", Picture::array()}};
  }

  void add_frame(const Preview& preview, u64 frame, std::span<Bin> bins) {
    u64 cell = 0;
    cells_.read(&preview.samples[(frame - preview.first) * stream_.frame_bytes()], [&](double value) {
      Bin& bin = bins[(x_.bin_of(cell) * y_.bins) + y_.bin_of(cell)];
      if (std::isfinite(value))
        bin = {std::fmin(bin.low, value), std::fmax(bin.high, value), bin.sum + value, bin.count + 1};
      ++cell;
    });
  }

  void append_extremes(Picture& picture, std::span<const Bin> bins) const {
    for (const Bin& bin : bins) {
      picture["values"].push_back(bin.high * scale_.factor);
      if (kind_ == "trace") picture["lows"].push_back(bin.low * scale_.factor);
    }
  }

  // Each band in deviations from its own median, whatever the number of samples in a column.
  void flatten_bands(Picture& picture) const {
    picture["unit"] = "deviations";
    for (u64 band = 0; band < y_.bins; ++band) {
      std::vector<double> excess;
      for (const Column& column : past_) excess.push_back(column.bins[band].sum / column.bins[band].count);
      const double centre = finite_median(excess);
      std::vector<double> sizes;
      for (size_t column = 0; column < past_.size(); ++column) {
        excess[column] = (excess[column] - centre) * std::sqrt(past_[column].bins[band].count);
        if (std::abs(excess[column]) > 0) sizes.push_back(std::abs(excess[column]));
      }
      const double deviation = sizes.empty() ? 1 : kDeviationsPerMedianDistance * finite_median(sizes);
      for (size_t column = 0; column < past_.size(); ++column)
        picture["values"][(column * y_.bins) + band] = std::round(10 * excess[column] / deviation) / 10;
    }
  }

  [[nodiscard]] Picture mark_of(const Candidate& candidate) const {
    const Schema& schema = catalog_[candidate.stage];
    return {{"stage", schema.stage},
            {"x", place_along(x_.axis, schema, candidate.cell)},
            {"y", place_along(y_.axis, schema, candidate.cell)},
            {"track", Picture::array()}};
  }

  const StreamInfo& stream_;
  const Catalog& catalog_;
  CellReader cells_{without_row_scales(stream_)};
  u64 lookahead_ = 0;
  std::string kind_ = "map";
  bool rolls_ = false;
  Scale scale_{1, stream_.complex ? "power" : "counts"};
  Projection x_;
  Projection y_;

  std::deque<Column> past_;
  u64 span_ = 1;  // the frames that the picture is wide
  u64 end_ = 0;
  u64 restarts_ = 0;
};

}  // namespace sluice::monitor
