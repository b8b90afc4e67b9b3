// A carrier's track through the cells of one span, and how it is measured, fitted and blanked on the CPU.
#pragma once

#include <utility>

#include "sluice/kernels/carriers/flatten.hpp"

namespace sluice {

// A box of `width` channels in each frame, along a straight line.
struct Track {
  static constexpr i64 kParts = 4;

  i64 middle = 0;  // in the first frame, in kParts of a channel
  i64 drift = 0;   // the channels that it moves from the first frame to the last
  i64 width = 1;

  // By the first channel of its first box.
  static Track from_channel(i64 first, i64 drift, i64 width) {
    return {(kParts * first) + (kParts * (width - 1) / 2), drift, width};
  }
  // The first channel of its box in one of so many frames.
  [[nodiscard]] i64 first_channel(u64 frame, u64 frames) const;
  // The channel nearest to its middle.
  [[nodiscard]] i64 channel(u64 frame, u64 frames) const {
    return Track{middle, drift, 1}.first_channel(frame, frames);
  }
  bool operator==(const Track&) const = default;
};

// A track, set against those that run beside it.
struct TrackStanding {
  double snr = 0;  // over their level, with each channel weighed by the share of a frame that the carrier spent in it
  double scatter = 0;  // of their S/Ns; in noise it is about 1
};

class TrackFitter {
 public:
  explicit TrackFitter(const CarrierCells& cells) : cells_(cells) {}

  // The S/N of its cells that have data.
  [[nodiscard]] double snr(const Track& track) const;
  // The best track that small changes lead to, with a drift of at most `most_drift` of either sign.
  [[nodiscard]] Track fit(Track track, i64 most_drift) const;
  // A track that only crosses a carrier has most of its power in a few frames. For such a one, this tries every drift
  // through its brightest box.
  [[nodiscard]] Track follow_crossing(const Track& track, i64 most_drift) const;
  [[nodiscard]] TrackStanding standing(const Track& track) const;
  // Whether it would be nothing at this level without its brightest frame. Among very few frames that says nothing.
  [[nodiscard]] bool is_flash(const Track& track, double level) const;
  // Takes the cells of the track and its wings, and at least `distance` channels on either side. A rise of `level` in
  // the wings is another carrier, and stays. Returns the range of channels that it may have changed.
  std::pair<u64, u64> take(const Track& track, i64 distance, double level);

 private:
  struct Sum {
    double total = 0;
    double count = 0;
  };

  [[nodiscard]] Sum box(u64 frame, i64 first, i64 width) const;
  [[nodiscard]] Sum sum(const Track& track) const;
  // The S/N if cells without data counted as noise. A fit that followed snr() would be drawn to gaps.
  [[nodiscard]] double merit(const Track& track) const;
  [[nodiscard]] Track climb(Track track, i64 step, i64 most_drift) const;
  // The same for a box whose first middle, last middle and width are any real numbers of channels.
  [[nodiscard]] double merit_of_line(const std::array<double, 3>& line) const;
  // The factor that the best such box near the track gains over it.
  [[nodiscard]] double gain_of_best_line(const Track& track) const;
  [[nodiscard]] i64 wing(const Track& track, i64 side, double level) const;

  CarrierCells cells_;
};

}  // namespace sluice
