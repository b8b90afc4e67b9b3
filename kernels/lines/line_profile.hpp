// How far each box of one width stands above a spectrum's baseline, which the boxes on either side of it give.
#pragma once

#include <span>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A channel that has data.
struct LineSample {
  double value = 0;
  u64 channel = 0;
  double noise = 0;       // of one channel here, once that is known
  u64 gap = 0;            // the blank channels just before it
  bool is_taken = false;  // by a line
};

class LineProfile {
 public:
  // A spectrum needs this many boxes of a width, to show the baseline and the noise beside a line.
  static constexpr u64 kLeastBoxes = 12;

  // The noise of powers follows their level, so if `is_power`, excess and noise are shares of the baseline.
  LineProfile(std::span<const LineSample> samples, u64 width, bool is_power);

  // Boxes are half a width apart.
  [[nodiscard]] u64 size() const { return boxes_.size(); }
  [[nodiscard]] u64 width() const { return width_; }
  [[nodiscard]] u64 stride() const { return stride_; }
  [[nodiscard]] double noise(u64 box) const { return noise_[box / tile_]; }
  [[nodiscard]] double snr(u64 box) const { return excess_[box] / noise(box); }
  // Whether it is over the level, and is no step in the gain and no chance of noise with a long tail.
  [[nodiscard]] bool is_line(u64 box, double level) const;

  // The excess of one sample over a box's baseline, which is a straight line.
  struct Baseline {
    double middle = 0;  // in samples
    double level = 0;
    double slope = 0;
    bool is_power = false;

    [[nodiscard]] double excess(std::span<const LineSample> samples, u64 index) const {
      const double over = samples[index].value - level - (slope * (static_cast<double>(index) - middle));
      return is_power ? over / level : over;
    }
  };
  [[nodiscard]] Baseline baseline(u64 box) const;

 private:
  struct Flanks {
    double lower;
    double upper;
    u64 boxes;  // in each, which near the ends may be none

    [[nodiscard]] double level() const { return (lower + upper) / 2; }
  };

  [[nodiscard]] Flanks flanks(u64 box) const;
  [[nodiscard]] double median_from(u64 first, u64 count) const;
  void measure_noise(std::span<const LineSample> samples);

  u64 width_;
  u64 stride_;
  u64 apart_;  // the boxes from one to the next that it does not overlap
  u64 tile_;   // the boxes that share one measure of the noise
  bool is_power_;
  std::vector<double> boxes_;    // means
  std::vector<double> medians_;  // of a whole flank that begins at each box
  std::vector<double> excess_;
  std::vector<double> noise_;
};

}  // namespace sluice
