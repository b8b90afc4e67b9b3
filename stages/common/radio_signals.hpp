// The signals that `simulate` adds to a [time, freq] stream. Their constructors throw an InputError if it does not
// suit.
#pragma once

#include <span>

#include "sluice/pipeline/stream.hpp"

namespace sluice {

// A top hat, delayed by dispersion and smeared by the part of it that falls inside each channel.
class DispersedPulse {
 public:
  struct Settings {
    double time = 0;  // s; of its start at the highest channel's centre
    double dm = 0;
    Quantity width{1};
    double snr = 0;
  };

  DispersedPulse(const Settings& settings, const StreamInfo& stream, double noise);

  // Whether any of it falls in frames [begin, end).
  [[nodiscard]] bool touches(u64 begin, u64 end) const;
  // From its start to its end in the lowest channel, and its length there.
  [[nodiscard]] u64 frames() const { return static_cast<u64>(edges_.back() + width_) + 1; }
  [[nodiscard]] double smeared_width() const { return width_ + edges_.back() - edges_[edges_.size() - 2]; }
  void add_to(u64 frame, std::span<double> channels) const;

 private:
  // Its mean over the sample that begins `after` samples after its start. Channels are ranked from the highest.
  [[nodiscard]] double shape(size_t rank, double after) const;
  // Of the sum over channels, each moved back by its delay in whole samples: the best boxcar's sum over √width.
  [[nodiscard]] double best_boxcar(std::span<const double> centres) const;

  // All in samples.
  double start_;
  double width_;
  std::vector<double> edges_;  // the delay at each channel's upper edge, then at the last one's lower edge

  bool highest_first_;
  double height_ = 0;
};

// A narrow line that moves steadily. A frame's power is shared among the channels that it crosses in that time.
class DriftingTone {
 public:
  struct Settings {
    double freq = 0;   // MHz, in frame 0
    double drift = 0;  // Hz/s
    double snr = 0;
  };

  DriftingTone(const Settings& settings, const StreamInfo& stream, double noise);

  void add_to(u64 frame, std::span<double> channels) const;

 private:
  [[nodiscard]] double position_in(u64 frame) const { return start_ + (step_ * static_cast<double>(frame)); }
  [[nodiscard]] double share_of(double channel, u64 frame) const;

  // In channels. Channel c covers [c, c + 1).
  double start_;
  double step_;

  double power_ = 0;
};

}  // namespace sluice
