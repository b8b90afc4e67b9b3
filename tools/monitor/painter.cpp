#include "sluice/tools/monitor/painter.hpp"

#include <cmath>
#include <cstring>

#include "sluice/kernels/noise/median.hpp"
#include "sluice/kernels/widen/widen.hpp"

namespace sluice {
namespace {

constexpr u64 kMostTraces = 8;
constexpr u64 kMostBins = 128;
constexpr u64 kMostTraceBins = 1024;
constexpr u64 kPastColumns = 360;
constexpr size_t kMostMarks = 200;

double real(u64 count) {
  return static_cast<double>(count);
}

void read_values(const StreamInfo& stream, const std::byte* samples, u64 first, std::span<double> values) {
  if (const auto& packing = stream.packing) {
    // From the byte's first code, which is where Unpack counts from.
    const u64 skipped = first % (8 / packing->bits);
    std::vector<float> levels(skipped + values.size());
    const Unpack<float> codes{reinterpret_cast<const std::uint8_t*>(samples) + (first * packing->bits / 8),
                              packing->levels.data(), levels.data(), packing->bits, packing->high_first};
    for (u64 value = 0; value < levels.size(); ++value) codes.run<1>(0, value);
    std::ranges::copy(std::span(levels).subspan(skipped), values.begin());
    return;
  }
  visit_sample_type(stream.type, [&]<class T>(T sample) {
    for (u64 value = 0; value < values.size(); ++value) {
      std::memcpy(&sample, samples + ((first + value) * sizeof(T)), sizeof(T));
      values[value] = static_cast<double>(sample);
    }
  });
}

// Its coordinates, if they are evenly spaced, or else its indices.
Picture::Side side_of(const Axis& axis) {
  const double last = real(axis.length - 1);
  Picture::Side indices{axis.name, "", -0.5, last + 0.5};
  if (!axis.coordinate || axis.length < 2) return indices;
  const Coordinate& coordinate = *axis.coordinate;
  const double start = coordinate.at(0);
  const double step = (coordinate.at(axis.length - 1) - start) / last;
  for (u64 index = 0; index < coordinate.table.size(); ++index) {
    if (std::abs(coordinate.table[index] - start - (step * real(index))) > std::abs(step) / 2) return indices;
  }
  return step == 0 ? indices
                   : Picture::Side{axis.name, coordinate.unit, start - (step / 2), start + (step * (last + 0.5))};
}

// Where a candidate lies along an axis of the source, whose indices a stage may have summed in groups.
std::optional<double> place_along(const Axis& source, const Schema& schema, u64 cell) {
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
  return std::nullopt;
}

// The curve of a pulse that is at `x` at the highest frequency, and `sweep` later at the lowest.
std::vector<std::array<double, 2>> dispersed_track(const Axis& band, double x, double sweep) {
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

double median_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  return values.empty() ? 0 : median_in_place(values);
}

}  // namespace

Painter::Painter(const Plan& plan) : stream_(plan.source_info.stream), catalog_(plan.catalog) {
  for (const Schema& schema : catalog_) lookahead_ = std::max(lookahead_, schema.published ? schema.lookahead : 0);
  choose_layout();
  const bool is_trace = blank_.kind == Picture::Kind::trace;
  x_.bins = std::min(x_.axis.length, is_trace ? kMostTraceBins : kMostBins);
  y_.bins = blank_.rows = std::min(y_.axis.length, kMostBins);
  blank_.x = side_of(x_.axis);
  blank_.y = side_of(y_.axis);
  blank_.unit = stream_.complex ? "power" : "counts";
  if (stream_.scale && stream_.scale->factor > 0 && !stream_.complex) {
    factor_ = stream_.scale->factor;
    blank_.unit = stream_.scale->unit;
  }
}

void Painter::choose_layout() {
  std::vector<Fold> wide;
  u64 stride = stream_.cells();
  for (const Axis& axis : std::span(stream_.axes).subspan(1)) {
    stride /= axis.length;
    if (axis.length > 1) wide.push_back({axis, stride});
  }
  const auto named = [&](std::string_view name) {
    return std::ranges::find_if(wide, [&](const Fold& fold) { return fold.axis.name == name; });
  };
  const auto sample = named("sample");
  const auto freq = named("freq");

  if (sample != wide.end() && wide.size() <= 2 && stream_.cells() / sample->axis.length <= kMostTraces) {
    blank_.kind = Picture::Kind::trace;
    x_ = *sample;
    wide.erase(sample);
    if (!wide.empty()) y_ = wide.front();
  } else if (stream_.cells() <= kMostTraces) {
    blank_ = {.kind = Picture::Kind::trace, .rolling = true};
    y_ = wide.size() == 1 ? wide.front() : Fold{{.name = "cell", .length = stream_.cells()}};
  } else if (freq != wide.end() || wide.size() == 1) {
    blank_ = {.kind = Picture::Kind::waterfall, .rolling = true};
    y_ = freq != wide.end() ? *freq : wide.front();
  } else {
    x_ = wide[wide.size() - 2];
    y_ = wide.back();
  }
}

void Painter::add_frame(const Preview& preview, u64 frame, std::span<Bin> bins) const {
  const u64 cells = stream_.cells();
  const u64 parts = stream_.complex ? 2 : 1;
  std::array<double, 512> values;
  for (u64 cell = 0; cell < cells;) {
    const u64 count = std::min(cells - cell, values.size() / parts) * parts;
    read_values(stream_, preview.samples.data(), (((frame - preview.first) * cells) + cell) * parts,
                std::span(values).first(count));
    for (u64 at = 0; at < count; at += parts, ++cell) {
      const double value = stream_.complex ? (values[at] * values[at]) + (values[at + 1] * values[at + 1]) : values[at];
      if (!std::isfinite(value)) continue;
      Bin& bin = bins[(x_.bin_of(cell) * y_.bins) + y_.bin_of(cell)];
      bin = {std::fmin(bin.low, value), std::fmax(bin.high, value), bin.sum + value, bin.count + 1};
    }
  }
}

void Painter::append_extremes(Picture& picture, std::span<const Bin> bins) const {
  for (const Bin& bin : bins) {
    picture.values.push_back(bin.high * factor_);
    if (picture.kind == Picture::Kind::trace) picture.lows.push_back(bin.low * factor_);
  }
}

Picture::Mark Painter::mark_of(const Candidate& candidate) const {
  const Schema& schema = catalog_[candidate.stage];
  return {schema.stage, place_along(x_.axis, schema, candidate.cell), place_along(y_.axis, schema, candidate.cell)};
}

Picture Painter::paint_frame(const Preview& preview, std::span<const ShownCandidate> candidates) const {
  // The first of the source frames [first, end) that a candidate's frame covers.
  const auto frame_within = [&](const ShownCandidate& shown, u64 first, u64 end) -> std::optional<u64> {
    const u64 stride = catalog_[shown.candidate.stage].stride;
    const u64 begin = shown.candidate.frame * stride;
    if (shown.candidate.restarts != preview.restarts || begin >= end || saturating_add(begin, stride) <= first)
      return {};
    return std::max(begin, first);
  };
  const u64 end = preview.first + preview.frames;
  Picture picture = blank_;
  picture.frame = end - 1;
  for (const ShownCandidate& shown : candidates)
    picture.frame = frame_within(shown, preview.first, end).value_or(picture.frame);
  for (const ShownCandidate& shown : candidates) {
    if (picture.marks.size() < kMostMarks && frame_within(shown, picture.frame, picture.frame + 1))
      picture.marks.push_back(mark_of(shown.candidate));
  }

  std::vector<Bin> bins(x_.bins * y_.bins);
  add_frame(preview, picture.frame, bins);
  append_extremes(picture, bins);
  for (u64 column = 0; column < x_.bins; ++column)
    picture.columns.push_back(real(ceil_div(column * x_.axis.length, x_.bins)) / real(x_.axis.length));
  return picture;
}

void Painter::roll(const Preview& preview, double frames_per_second) {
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

// Each band in deviations from its own median, whatever the number of samples in a column.
void Painter::flatten_bands(Picture& picture) const {
  picture.unit = "deviations";
  picture.values.resize(past_.size() * y_.bins);
  for (u64 band = 0; band < y_.bins; ++band) {
    std::vector<double> excess;
    for (const Column& column : past_) excess.push_back(column.bins[band].sum / column.bins[band].count);
    const double centre = median_of(excess);
    std::vector<double> sizes;
    for (size_t column = 0; column < past_.size(); ++column) {
      excess[column] = (excess[column] - centre) * std::sqrt(past_[column].bins[band].count);
      if (std::abs(excess[column]) > 0) sizes.push_back(std::abs(excess[column]));
    }
    const double deviation = sizes.empty() ? 1 : kDeviationsPerMedianDistance * median_of(sizes);
    for (size_t column = 0; column < past_.size(); ++column)
      picture.values[(column * y_.bins) + band] = std::round(10 * excess[column] / deviation) / 10;
  }
}

Picture Painter::paint_past(std::span<const ShownCandidate> candidates) const {
  Picture picture = blank_;
  picture.frame = end_ - 1;
  const std::optional<double> seconds = stream_.frame_seconds();
  picture.x = {stream_.axes[0].name, seconds ? "s" : "frames", -real(span_) * seconds.value_or(1), 0};
  const auto place_of = [&](u64 frame) { return 1 - (real(end_ - frame) / real(span_)); };

  u64 seen = 0;
  for (const Column& column : past_) {
    seen += column.frames;
    picture.columns.push_back(place_of(column.first));
    if (picture.kind == Picture::Kind::trace) append_extremes(picture, column.bins);
  }
  picture.coverage = real(seen) / real(end_ - past_.front().first);
  if (picture.kind == Picture::Kind::waterfall) flatten_bands(picture);

  for (const ShownCandidate& shown : candidates.last(std::min(candidates.size(), kMostMarks))) {
    const Schema& schema = catalog_[shown.candidate.stage];
    const u64 frame = shown.candidate.frame * schema.stride;
    if (shown.candidate.restarts != restarts_ || frame >= end_ || end_ - frame > span_) continue;
    Picture::Mark& mark = picture.marks.emplace_back(mark_of(shown.candidate));
    mark.x = place_of(frame) + (0.5 / real(span_));
    const u64 sweep = schema.sweep_of(shown.candidate.cell) * schema.stride;
    if (sweep != 0 && !mark.y && y_.axis.coordinate)
      mark.track = dispersed_track(y_.axis, *mark.x, real(sweep) / real(span_));
  }
  return picture;
}

}  // namespace sluice
