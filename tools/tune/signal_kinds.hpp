// The signals in a file, as its truth lists them, and those that an `inject` stage adds.
#pragma once

#include <set>

#include "sluice/stages/transforms/inject.hpp"
#include "sluice/tools/tune/signals.hpp"

namespace sluice::tune {

// A bin for each value if they are few. Otherwise bins that hold about as many signals each.
inline std::vector<double> usual_edges(std::vector<double> values) {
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

inline std::vector<u64> frames_in(const TruthTable& table, const Axis& time) {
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

// With tolerances, each row of the truth is a signal. Without, each frame is one event, whose quantity is the greatest
// of its rows, or 0. If rows were chosen, only the frames that have one are events.
class FileSignals final : public Signals {
 public:
  FileSignals(const SignalOptions& options, const Axis& time)
      : Signals(options, time, 0), truth_(options.truth), are_events_(options.tolerances.empty()) {
    if (!truth_) return;
    const std::vector<u64> frames = frames_in(*truth_, time);
    for (const auto& [axis, tolerance] : options.tolerances) {
      if (axis != "time") places_[axis] = truth_->column(axis);
    }
    const std::vector<double> quantities =
        options.quantity.empty() ? std::vector<double>(frames.size()) : truth_->column(options.quantity);
    for (size_t row = 0; row < frames.size(); ++row) rows_.push_back({frames[row], quantities[row], row});
    std::ranges::sort(rows_, {}, [](const Row& row) { return std::pair(row.frame, -row.quantity); });
    if (are_events_) rows_.erase(std::ranges::unique(rows_, {}, &Row::frame).begin(), rows_.end());

    if (!are_events_ && rows_.empty()) throw InputError({truth_->path().string()}, "it lists no signals");
    if (are_events_ && !rows_.empty() && rows_.back().frame >= time.length) {
      throw InputError(
          {truth_->path().string()},
          fmt::format("it lists event {}, and the signal has {}, numbered from 0", rows_.back().frame, time.length));
    }
    std::vector<double> kept;
    for (const Row& row : rows_) kept.push_back(row.quantity);
    if (bin_edges_.empty() && !options.quantity.empty()) bin_edges_ = usual_edges(kept);
  }

  [[nodiscard]] SignalRange within(u64 first, u64 end) const override {
    return is_every_frame() ? SignalRange{first, end} : SignalRange{row_from(first), row_from(end)};
  }
  [[nodiscard]] std::optional<u64> listed() const override {
    return are_events_ ? std::nullopt : std::optional(rows_.size());
  }
  [[nodiscard]] u64 frame_of(u64 signal) const override { return is_every_frame() ? signal : rows_[signal].frame; }
  [[nodiscard]] double quantity_of(u64 signal) const override {
    if (!is_every_frame()) return rows_[signal].quantity;
    const u64 row = row_from(signal);
    return row < rows_.size() && rows_[row].frame == signal ? rows_[row].quantity : 0;
  }

 private:
  struct Row {
    u64 frame;
    double quantity;
    size_t number;  // in the truth
  };

  // Signals are then numbered as their frames, and else as `rows_`.
  [[nodiscard]] bool is_every_frame() const { return are_events_ && !(truth_ && truth_->is_filtered()); }
  [[nodiscard]] u64 row_from(u64 frame) const {
    return std::ranges::lower_bound(rows_, frame, {}, &Row::frame) - rows_.begin();
  }
  [[nodiscard]] std::optional<Place> place_of(u64 signal, const std::string& axis) const override {
    return Place{places_.at(axis)[rows_[signal].number], truth_->holds_indices(axis)};
  }

  const std::optional<TruthTable>& truth_;
  bool are_events_;
  std::vector<Row> rows_;  // by frame
  std::map<std::string, std::vector<double>> places_;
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
  [[nodiscard]] u64 frame_of(u64 signal) const override { return stage_.place_of(signal).frame; }
  [[nodiscard]] double quantity_of(u64 signal) const override {
    return std::abs(static_cast<double>(stage_.amplitudes()[stage_.amplitude_of(signal)].number));
  }
  [[nodiscard]] bool lies_in(const std::optional<Axis>& record, u64 signal) const override {
    const std::optional<Place> place = record ? place_of(signal, record->name) : std::nullopt;
    return !place || static_cast<u64>(place->value) - record->first_index < record->length;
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

}  // namespace sluice::tune
