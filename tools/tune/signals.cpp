#include "sluice/tools/tune/signals.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <set>

namespace sluice::tune {
namespace {

// A bin for each value if they are few. Otherwise bins that hold about as many signals each.
std::vector<double> usual_edges(std::vector<double> values) {
  constexpr size_t kMostBins = 20;
  constexpr size_t kLeastInBin = 10;
  std::ranges::sort(values);
  const std::set distinct(values.begin(), values.end());
  std::vector edges(distinct.begin(), distinct.end());
  if (edges.empty()) return {};
  if (edges.size() > kMostBins) {
    const size_t bins = std::clamp<size_t>(values.size() / kLeastInBin, 2, kMostBins);
    edges.clear();
    for (size_t bin = 0; bin < bins; ++bin) edges.push_back(values[bin * values.size() / bins]);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  }
  edges.push_back(std::nextafter(values.back(), INFINITY));
  return edges;
}

std::vector<u64> frames_in(const TruthTable& table, const Axis& time) {
  const auto refuse = [&](const std::string& cause) { throw InputError({table.path().string()}, cause); };
  std::string name = "time";
  if (!table.holds_indices(name)) name = table.has("frame") ? "frame" : (table.has("event") ? "event" : "time");
  if (!table.has(name)) {
    refuse(
        fmt::format("it needs a column 'event' or 'frame' with frame numbers, or 'time'. Its first line names '{}'; "
                    "begin any line of titles with #",
                    fmt::join(table.names(), "', '")));
  }
  const bool is_coordinate = name == "time" && time.coordinate && !table.holds_indices(name);
  const Coordinate scale = is_coordinate ? *time.coordinate : Coordinate{};
  std::vector<u64> frames;
  for (const double value : table.column(name)) {
    const double frame = std::round((value - scale.start) / scale.step);
    if (frame < 0 || frame > 0x1p62) refuse(fmt::format("its {} of {} lies outside any stream", name, value));
    frames.push_back(static_cast<u64>(frame));
  }
  return frames;
}

// Of signals whose frames are listed in order.
SignalRange places_within(const std::vector<u64>& frames, u64 first, u64 end) {
  return {static_cast<u64>(std::ranges::lower_bound(frames, first) - frames.begin()),
          static_cast<u64>(std::ranges::lower_bound(frames, end) - frames.begin())};
}

// An event's quantity is the greatest of its rows, or 0. If rows were chosen, only the frames that have one are events.
class EventFrames final : public Signals {
 public:
  EventFrames(const SignalOptions& options, const Axis& time) : Signals(options, time, 0) {
    if (!options.truth) return;
    const std::vector<u64> frames = frames_in(*options.truth, time);
    const std::vector<double> values = options.truth->column(options.quantity);
    for (size_t row = 0; row < frames.size(); ++row) {
      double& greatest = quantities_.emplace(frames[row], values[row]).first->second;
      greatest = std::max(greatest, values[row]);
    }
    if (!quantities_.empty() && quantities_.rbegin()->first >= time.length) {
      throw InputError({options.truth->path().string()},
                       fmt::format("it lists event {}, and the signal has {}, numbered from 0",
                                   quantities_.rbegin()->first, time.length));
    }
    std::vector<double> all;
    for (const auto& [frame, quantity] : quantities_) {
      all.push_back(quantity);
      if (options.truth->is_filtered()) chosen_.push_back(frame);
    }
    if (bin_edges_.empty()) bin_edges_ = usual_edges(all);
  }

  [[nodiscard]] SignalRange within(u64 first, u64 end) const override {
    return chosen_.empty() ? SignalRange{first, end} : places_within(chosen_, first, end);
  }
  [[nodiscard]] double quantity_of(u64 signal) const override {
    const auto found = quantities_.find(chosen_.empty() ? signal : chosen_[signal]);
    return found == quantities_.end() ? 0 : found->second;
  }

 private:
  [[nodiscard]] std::optional<Place> place_of(u64 /*signal*/, const std::string& /*axis*/) const override { return {}; }

  std::map<u64, double> quantities_;  // by frame
  std::vector<u64> chosen_;           // the frame of each event, unless all are events
};

class ListedSignals final : public Signals {
 public:
  ListedSignals(const SignalOptions& options, const Axis& time) : Signals(options, time, 0), table_(*options.truth) {
    const std::vector<u64> frames = frames_in(table_, time);
    if (frames.empty()) throw InputError({table_.path().string()}, "it lists no signals");
    rows_.resize(frames.size());
    std::iota(rows_.begin(), rows_.end(), 0);
    std::ranges::stable_sort(rows_, {}, [&](size_t row) { return frames[row]; });
    for (const size_t row : rows_) frames_.push_back(frames[row]);
    for (const auto& [axis, tolerance] : options.tolerances) {
      if (axis != "time") places_[axis] = table_.column(axis);
    }
    if (!options.quantity.empty()) quantities_ = table_.column(options.quantity);
    if (bin_edges_.empty()) bin_edges_ = usual_edges(quantities_);
  }

  [[nodiscard]] SignalRange within(u64 first, u64 end) const override { return places_within(frames_, first, end); }
  [[nodiscard]] std::optional<u64> listed() const override { return rows_.size(); }
  [[nodiscard]] double quantity_of(u64 signal) const override { return quantities_[rows_[signal]]; }

 private:
  [[nodiscard]] std::optional<Place> place_of(u64 signal, const std::string& axis) const override {
    return Place{places_.at(axis)[rows_[signal]], table_.holds_indices(axis)};
  }

  const TruthTable& table_;
  std::vector<size_t> rows_;  // of each signal
  std::vector<u64> frames_;
  std::map<std::string, std::vector<double>> places_;
  std::vector<double> quantities_;
};

class InjectedSignals final : public Signals {
 public:
  InjectedSignals(const SignalOptions& options, const Inject& stage)
      : Signals(options, stage.stream().axes[0], stage.usual_tolerance()), stage_(stage) {
    std::set<double> amplitudes;
    for (const Quantity& amplitude : stage.amplitudes())
      amplitudes.insert(std::abs(static_cast<double>(amplitude.number)));
    if (!bin_edges_.empty()) return;
    bin_edges_.assign(amplitudes.begin(), amplitudes.end());
    bin_edges_.push_back(std::nextafter(bin_edges_.back(), INFINITY));
  }

  [[nodiscard]] SignalRange within(u64 first, u64 end) const override {
    return {stage_.first_from(first), stage_.first_from(end)};
  }
  [[nodiscard]] double quantity_of(u64 signal) const override {
    return std::abs(static_cast<double>(stage_.amplitudes()[stage_.amplitude_of(signal)].number));
  }

 private:
  [[nodiscard]] std::optional<Place> place_of(u64 signal, const std::string& axis) const override {
    if (const std::optional<double> dm = stage_.dm())
      return axis == "dm" ? std::optional(Place{*dm, false}) : std::nullopt;
    const std::vector<Axis>& axes = stage_.stream().axes;
    u64 cell = stage_.place_of(signal).cell;
    for (size_t index = axes.size() - 1; index > 0; cell /= axes[index--].length) {
      if (axes[index].name == axis) return Place{static_cast<double>(cell % axes[index].length), true};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<double> usual_tolerance_on(const Axis& axis) const override {
    return stage_.usual_tolerance_on(axis);
  }

  const Inject& stage_;
};

double index_at(const Coordinate& coordinate, double value) {
  if (coordinate.table.empty()) return (value - coordinate.start) / coordinate.step;
  const auto distance = [&](double entry) { return std::abs(entry - value); };
  return static_cast<double>(std::ranges::min_element(coordinate.table, {}, distance) - coordinate.table.begin());
}

}  // namespace

void refuse_unless_index(const Quantity& typed, const Axis& axis, const std::string& option) {
  if (!typed.unit.empty() || (typed.number >= 0 && typed.number == std::floor(typed.number))) return;
  std::string cause =
      fmt::format("a bare number counts indices of '{}', and {} is none", axis.name, static_cast<double>(typed.number));
  if (const auto& own = axis.coordinate; own && own->table.empty())
    cause += fmt::format(". Its coordinate starts at {} in steps of {}{}{}", own->start, own->step,
                         own->unit.empty() ? "" : " ", own->unit);
  throw InputError({option}, cause);
}

std::unique_ptr<Signals> Signals::in_file(const SignalOptions& options, const StreamInfo& source) {
  if (options.tolerances.empty()) return std::make_unique<EventFrames>(options, source.axes[0]);
  return std::make_unique<ListedSignals>(options, source.axes[0]);
}

std::unique_ptr<Signals> Signals::injected(const SignalOptions& options, const Inject& stage) {
  return std::make_unique<InjectedSignals>(options, stage);
}

Signals::Signals(const SignalOptions& options, const Axis& time, u64 usual_frames)
    : bin_edges_(options.bin_edges), tolerances_(options.tolerances), frame_tolerance_(usual_frames) {
  const auto entry = tolerances_.extract("time");
  if (entry) refuse_unless_index(entry.mapped(), time, "--tolerance");
  try {
    if (entry) frame_tolerance_ = static_cast<u64>(time.samples_in(entry.mapped()));
  } catch (const InputError& error) {
    throw InputError({"--tolerance"}, error.what());
  }
}

std::optional<size_t> Signals::bin_of(u64 signal) const {
  if (bin_edges_.empty()) return std::nullopt;
  const auto above = std::ranges::upper_bound(bin_edges_, quantity_of(signal));
  if (above == bin_edges_.begin() || above == bin_edges_.end()) return std::nullopt;
  return above - bin_edges_.begin() - 1;
}

void Signals::check_tolerances(std::span<const Schema* const> schemas) const {
  constexpr u64 kLongestStride = u64{1} << 24U;
  for (const Schema* schema : schemas) {
    if (!listed() && schema->stride > kLongestStride) {
      throw InputError(
          fmt::format("a candidate of '{}' stands for the whole stream, so it cannot find single signals; "
                      "give --signal with --truth and --tolerance",
                      schema->stage));
    }
  }
  for (const auto& [name, tolerance] : tolerances_) {
    for (const Schema* schema : schemas) {
      try {
        const Axis& axis = schema->axes[StreamInfo{.axes = schema->axes}.find_axis(name)];
        refuse_unless_index(tolerance, axis, "--tolerance");
        std::ignore = axis.samples_in(tolerance);
        if (!place_of(0, name)) throw InputError(fmt::format("these signals have no place along '{}'", name));
      } catch (const InputError& error) {
        throw InputError({"--tolerance"},
                         fmt::format("for the candidates of '{}': {}", schema->stage, error.mistakes()[0].cause));
      }
    }
  }
}

bool Signals::is_near(u64 signal, const Axis& axis, u64 index) const {
  const auto typed = tolerances_.find(axis.name);
  const std::optional<double> tolerance = typed != tolerances_.end()
                                              ? std::optional(static_cast<double>(axis.samples_in(typed->second)))
                                              : usual_tolerance_on(axis);
  if (!tolerance) return true;
  const Place place = *place_of(signal, axis.name);
  const double own =
      place.is_index || !axis.coordinate ? place.value : std::round(index_at(*axis.coordinate, place.value));
  const double apart = own - static_cast<double>(index);
  return std::abs(axis.wraps ? std::remainder(apart, static_cast<double>(axis.length)) : apart) <= *tolerance;
}

void Signals::match(const Schema& schema, const Candidate& candidate, std::vector<u64>& found) const {
  found.clear();
  const u64 first = saturating_mul(candidate.frame, schema.stride);
  const SignalRange range = within(saturating_sub(first, frame_tolerance_),
                                   saturating_add(first, saturating_add(schema.stride, frame_tolerance_)));
  for (u64 signal = range.begin; signal < range.end; ++signal) {
    bool near = true;
    u64 cell = candidate.cell;
    for (size_t axis = schema.axes.size() - 1; near && axis > 0; cell /= schema.axes[axis--].length)
      near = is_near(signal, schema.axes[axis], schema.axes[axis].first_index + (cell % schema.axes[axis].length));
    if (near) found.push_back(signal);
  }
}

}  // namespace sluice::tune
