// The keys that say which straight paths a search through spectra tries, and what they come to for one stream.
#pragma once

#include "sluice/stages/common/span.hpp"

namespace sluice {

class DriftRange {
 public:
  void declare(Parameters& parameters);
  void check_keys(Checker& check) const;
  // Returns false after a mistake.
  bool plan(const StreamInfo& input, Checker& check);

  // These hold after plan().
  [[nodiscard]] u64 frames() const { return frames_; }
  // The channels that a path moves from the first frame to the last, of either sign.
  [[nodiscard]] i64 least() const { return least_; }
  [[nodiscard]] i64 most() const { return most_; }
  [[nodiscard]] u64 drifts() const { return (2 * most_) + 1; }
  // From -most() to most(), in Hz/s.
  [[nodiscard]] Axis axis() const;

 private:
  u64 span_frames(const StreamInfo& input, Checker& check) const;
  void plan_drifts(u64 channels, Checker& check);

  double max_drift_ = 4;
  double min_drift_ = 0;
  SpanLength span_;

  u64 frames_ = 1;
  double step_ = 1;  // in Hz/s, for one channel
  i64 least_ = 0;
  i64 most_ = 0;
};

}  // namespace sluice
