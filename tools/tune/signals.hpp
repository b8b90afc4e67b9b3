// The signals that a trigger ought to find, and how candidates are matched to them.
#pragma once

#include "sluice/pipeline/candidate.hpp"
#include "sluice/stages/transforms/inject.hpp"
#include "sluice/tools/tune/truth_table.hpp"

namespace sluice::tune {

struct SignalOptions {
  std::optional<TruthTable> truth;
  std::map<std::string, Quantity> tolerances;  // by axis
  std::string quantity;                        // the truth's column that turn-on curves go along
  std::vector<double> bin_edges;
};

// A bare number counts indices, so a fraction or a sign shows that a coordinate was meant.
void refuse_unless_index(const Quantity& typed, const Axis& axis, const std::string& option);

// Signals by number, in order of time.
struct SignalRange {
  u64 begin = 0;
  u64 end = 0;
};

// What a trigger ought to find in a stream. Failures are InputErrors.
class Signals : Immovable {
 public:
  // Each frame, or each row of the truth if there are tolerances.
  static std::unique_ptr<Signals> in_file(const SignalOptions& options, const StreamInfo& source);
  static std::unique_ptr<Signals> injected(const SignalOptions& options, const Inject& stage);

  virtual ~Signals() = default;

  // The signals that start in these source frames.
  [[nodiscard]] virtual SignalRange within(u64 first, u64 end) const = 0;
  // The number of signals, if they are a fixed list, all of which count whatever frames came.
  [[nodiscard]] virtual std::optional<u64> listed() const { return std::nullopt; }
  [[nodiscard]] virtual double quantity_of(u64 signal) const = 0;

  // With no edges there is no turn-on curve. A bin holds its lower edge.
  [[nodiscard]] const std::vector<double>& bin_edges() const { return bin_edges_; }
  [[nodiscard]] std::optional<size_t> bin_of(u64 signal) const;

  // Refuses tolerances that do not suit these stages' candidates.
  void check_tolerances(std::span<const Schema* const> schemas) const;
  // The first signal that a candidate of this source frame, or a later one, can count for.
  [[nodiscard]] u64 first_matched_from(u64 frame) const {
    return within(saturating_sub(frame, frame_tolerance_), frame).begin;
  }
  // Replaces `found` with those that this candidate counts for.
  void match(const Schema& schema, const Candidate& candidate, std::vector<u64>& found) const;

 protected:
  Signals(const SignalOptions& options, const Axis& time, u64 usual_frames);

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
  [[nodiscard]] bool is_near(u64 signal, const Axis& axis, u64 index) const;

  std::map<std::string, Quantity> tolerances_;  // on frame axes
  u64 frame_tolerance_;
};

}  // namespace sluice::tune
