// The signals that a trigger ought to find, and how candidates are matched to them.
#pragma once

#include <cmath>

#include "sluice/pipeline/candidate.hpp"
#include "sluice/tools/common/attribution.hpp"
#include "sluice/tools/tune/truth_table.hpp"

namespace sluice::tune {

inline double index_at(const Coordinate& coordinate, double value) {
  if (coordinate.table.empty()) return (value - coordinate.start) / coordinate.step;
  const auto distance = [&](double entry) { return std::abs(entry - value); };
  return static_cast<double>(std::ranges::min_element(coordinate.table, {}, distance) - coordinate.table.begin());
}

struct SignalOptions {
  std::optional<TruthTable> truth;
  std::map<std::string, Quantity> tolerances;  // by axis
  std::string quantity;                        // the truth's column that turn-on curves go along
  std::vector<double> bin_edges;
};

// A bare number counts indices, so a fraction or a sign shows that a coordinate was meant.
inline void refuse_unless_index(const Quantity& typed, const Axis& axis, const std::string& option) {
  if (!typed.unit.empty() || (typed.number >= 0 && typed.number == std::floor(typed.number))) return;
  std::string cause =
      fmt::format("a bare number counts indices of '{}', and {} is none", axis.name, static_cast<double>(typed.number));
  if (const auto& own = axis.coordinate; own && own->table.empty())
    cause += fmt::format(". Its coordinate starts at {} in steps of {}{}{}", own->start, own->step,
                         own->unit.empty() ? "" : " ", own->unit);
  throw InputError({option}, cause);
}

// Signals by number, in order of time.
struct SignalRange {
  u64 begin = 0;
  u64 end = 0;
};

// What a trigger ought to find in a stream. Failures are InputErrors.
class Signals : Immovable {
 public:
  virtual ~Signals() = default;

  // The signals that start in these source frames.
  [[nodiscard]] virtual SignalRange within(u64 first, u64 end) const = 0;
  // The number of signals, if they are a fixed list, all of which count whatever frames came.
  [[nodiscard]] virtual std::optional<u64> listed() const { return std::nullopt; }
  [[nodiscard]] virtual u64 frame_of(u64 signal) const = 0;
  [[nodiscard]] virtual double quantity_of(u64 signal) const = 0;

  // False if it was put into a record where a filter leaves nothing.
  [[nodiscard]] virtual bool lies_in(const std::optional<Axis>& /*record*/, u64 /*signal*/) const { return true; }

  // With no edges there is no turn-on curve. A bin holds its lower edge.
  [[nodiscard]] const std::vector<double>& bin_edges() const { return bin_edges_; }
  [[nodiscard]] std::optional<size_t> bin_of(u64 signal) const {
    if (bin_edges_.empty()) return std::nullopt;
    const auto above = std::ranges::upper_bound(bin_edges_, quantity_of(signal));
    if (above == bin_edges_.begin() || above == bin_edges_.end()) return std::nullopt;
    return above - bin_edges_.begin() - 1;
  }

  // Refuses tolerances that do not suit these stages' candidates.
  void check_tolerances(std::span<const Schema* const> schemas) const {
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

  // The first signal that a candidate of this source frame, or a later one, can count for.
  [[nodiscard]] u64 first_matched_from(u64 frame) const {
    return within(saturating_sub(frame, frame_tolerance_), frame).begin;
  }
  // Replaces `found` with those that this candidate counts for.
  void match(const Schema& schema, const Candidate& candidate, std::vector<u64>& found) const {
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

 protected:
  Signals(const SignalOptions& options, const Axis& time, u64 usual_frames)
      : bin_edges_(options.bin_edges), tolerances_(options.tolerances), frame_tolerance_(usual_frames) {
    const auto entry = tolerances_.extract("time");
    if (!entry) return;
    refuse_unless_index(entry.mapped(), time, "--tolerance");
    frame_tolerance_ =
        static_cast<u64>(attributed_to({"--tolerance"}, [&] { return time.samples_in(entry.mapped()); }));
  }

  // An index on the axis of that name, or a coordinate. Nothing if it has no place there.
  struct Place {
    double value;
    bool is_index;
  };
  [[nodiscard]] virtual std::optional<Place> place_of(u64 signal, const std::string& axis) const = 0;
  // In indices, for a frame axis that was given none.
  [[nodiscard]] virtual std::optional<double> usual_tolerance_on(const Axis& /*axis*/) const { return std::nullopt; }

  std::vector<double> bin_edges_;

 private:
  [[nodiscard]] bool is_near(u64 signal, const Axis& axis, u64 index) const {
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

  std::map<std::string, Quantity> tolerances_;  // on frame axes
  u64 frame_tolerance_;
};

}  // namespace sluice::tune
