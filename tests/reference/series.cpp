#include <algorithm>
#include <cmath>

#include "tests/reference/reference.hpp"

namespace sluice::test::reference {
namespace {

// Consecutive samples of one series, turned so that pulses point up.
struct Stretch {
  Index first;
  u64 channel = 0;
  u64 restarts = 0;
  std::vector<Real> samples;

  // What it shares with the stretches that carry the same series on after a gap.
  [[nodiscard]] Index series(size_t along) const {
    Index key = first;
    key[along] = 0;
    key.push_back(restarts);
    return key;
  }
};

std::vector<Stretch> split_into_series(const TestStream& input, const SeriesOptions& options) {
  std::vector<Stretch> all;
  u64 restarts = 0;
  for (const Segment& segment : input.segments) {
    restarts += segment.restarts ? 1 : 0;
    std::map<Index, Stretch> stretches;
    for (u64 element = 0; element < segment.samples.size(); ++element) {
      const Index index = input.index_of(segment, element);
      Index others = index;
      others[options.along] = 0;
      u64 channel = 0;
      for (size_t axis = 1; axis < index.size(); ++axis) {
        if (axis != options.along)
          channel = (channel * input.axes[axis - 1].length) + index[axis] - input.axes[axis - 1].first;
      }
      stretches.try_emplace(others, Stretch{index, channel, restarts})
          .first->second.samples.push_back(options.sign * segment.samples[element]);
    }
    for (const auto& [key, stretch] : stretches) all.push_back(stretch);
  }
  return all;
}

class Collector {
 public:
  explicit Collector(const SeriesOptions& options) : options_(options) {}

  void add(const Stretch& stretch, size_t at, std::map<std::string, Real> fields) {
    Row row{stretch.first, std::move(fields)};
    row.index[options_.along] += at;
    row.fields["value"] = options_.sign * stretch.samples[at];
    Index group = stretch.series(options_.along);
    if (options_.along == 0 && options_.span == kUnbounded) group.back() = 0;
    group.push_back(row.index[0] / options_.span);
    groups_[group].push_back(row);
  }

  Rows top() {
    Rows found;
    for (auto& [group, rows] : groups_) {
      std::ranges::stable_sort(rows, std::greater(),
                               [&](const Row& row) { return options_.sign * row.fields.at("value"); });
      rows.resize(std::min<u64>(rows.size(), options_.top));
      found.insert(found.end(), rows.begin(), rows.end());
    }
    return found;
  }

 private:
  const SeriesOptions& options_;
  std::map<Index, Rows> groups_;
};

Real level_for(const std::vector<Real>& levels, u64 channel) {
  return levels[levels.size() == 1 ? 0 : channel];
}

Real exact_sum(const std::vector<Real>& samples, size_t begin, size_t end, bool whole) {
  i128 integer = 0;
  Real real = 0;
  for (size_t at = begin; at < end; ++at) {
    real += samples[at];
    if (whole) integer += static_cast<i128>(samples[at]);
  }
  return whole ? static_cast<Real>(integer) : real;
}

std::vector<size_t> find_tops(const std::vector<Real>& x, std::optional<Real> height) {
  std::vector<size_t> tops;
  for (size_t left = 1; left + 1 < x.size(); ++left) {
    size_t right = left;
    while (right + 1 < x.size() && x[right + 1] == x[left]) ++right;
    const bool is_top = x[left - 1] < x[left] && right + 1 < x.size() && x[right + 1] < x[left];
    if (is_top && (!height || x[left] >= *height)) tops.push_back((left + right) / 2);
  }
  return tops;
}

std::vector<size_t> thin_out(const std::vector<Real>& x, std::vector<size_t> tops, u64 distance) {
  std::ranges::stable_sort(tops, std::greater(), [&](size_t top) { return x[top]; });
  std::vector<size_t> kept;
  for (const size_t top : tops) {
    if (std::ranges::none_of(kept,
                             [&](size_t other) { return std::max(top, other) - std::min(top, other) < distance; }))
      kept.push_back(top);
  }
  std::ranges::sort(kept);
  return kept;
}

// The samples from the peak outwards, up to the first that is higher, a NaN, or out of reach.
std::vector<double> slope_of(const std::vector<Real>& x, size_t peak, i64 direction, u64 reach) {
  std::vector<double> slope;
  for (size_t at = peak;
       at < x.size() && slope.size() <= reach && static_cast<double>(x[at]) <= static_cast<double>(x[peak]);
       at += direction) {
    slope.push_back(static_cast<double>(x[at]));
  }
  return slope;
}

double crossing_of(const std::vector<double>& slope, double height) {
  const auto below = std::ranges::find_if(slope, [&](double sample) { return sample <= height; });
  const auto steps = static_cast<double>(below - slope.begin());
  return *below == height ? steps : steps - ((height - *below) / (*(below - 1) - *below));
}

}  // namespace

Rows threshold(const TestStream& input, const ThresholdOptions& options) {
  Collector found(options);
  std::map<Index, u64> last_reported;
  for (const Stretch& stretch : split_into_series(input, options)) {
    const std::vector<Real>& x = stretch.samples;
    const Real open = options.sign * level_for(options.open, stretch.channel);
    const Real release = options.sign * level_for(options.release, stretch.channel);
    for (size_t begin = 0, end = 0; begin < x.size(); begin = std::max(end, begin + 1)) {
      if (!(x[begin] > open)) continue;
      size_t peak = begin;
      for (end = begin; end < x.size() && x[end] > release; ++end) peak = x[end] > x[peak] ? end : peak;
      const u64 start = stretch.first[options.along] + begin;
      const auto last = last_reported.find(stretch.series(options.along));
      if (end - begin < options.min_width || (last != last_reported.end() && start - last->second < options.holdoff))
        continue;
      last_reported[stretch.series(options.along)] = start + (end - begin) - 1;
      found.add(stretch, peak,
                {{"start", start},
                 {"width", end - begin},
                 {"area", options.sign * exact_sum(x, begin, end, !is_float(input.type))}});
    }
  }
  return found.top();
}

Rows peaks(const TestStream& input, const PeakOptions& options) {
  Collector found(options);
  for (const Stretch& stretch : split_into_series(input, options)) {
    const std::vector<Real>& x = stretch.samples;
    std::optional<Real> height;
    if (!options.height.empty()) height = options.sign * level_for(options.height, stretch.channel);
    for (const size_t peak : thin_out(x, find_tops(x, height), options.distance)) {
      const u64 reach = options.wlen ? *options.wlen / 2 : x.size();
      const std::vector<double> left = slope_of(x, peak, -1, reach);
      const std::vector<double> right = slope_of(x, peak, 1, reach);
      const double prominence = left[0] - std::max(std::ranges::min(left), std::ranges::min(right));
      const double half = left[0] - (prominence / 2);
      const double width = crossing_of(left, half) + crossing_of(right, half);
      if (!options.prominence.empty() && prominence < level_for(options.prominence, stretch.channel)) continue;
      if (options.width && width < *options.width) continue;
      std::map<std::string, Real> fields;
      if (!options.prominence.empty() || options.width || options.wlen) fields["prominence"] = prominence;
      if (options.width) fields["width"] = width;
      found.add(stretch, peak, fields);
    }
  }
  return found.top();
}

}  // namespace sluice::test::reference
