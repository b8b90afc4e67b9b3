// The samples around a line, as their excess over its baseline, and the ranges of them that describe it.
#pragma once

#include <cmath>
#include <optional>

#include "sluice/kernels/lines/line_profile.hpp"

namespace sluice {

struct SampleRange {
  u64 first;
  u64 end;

  [[nodiscard]] u64 size() const { return end - first; }
};

class Surroundings {
 public:
  // Of a box that stands out in its profile.
  Surroundings(std::span<const LineSample> samples, const LineProfile& profile, u64 box);
  // Of a wide line that lies on this range. A line spoils the baseline and the noise of a profile in which it fills
  // many boxes, so both are measured on its own flanks, which move outwards until they fit its width. Nothing comes of
  // it if the spectrum has no room for them.
  static std::optional<Surroundings> of_wide_line(std::span<const LineSample> samples, SampleRange range,
                                                  bool is_power);

  [[nodiscard]] SampleRange box() const { return box_; }
  [[nodiscard]] double sum(SampleRange range) const {
    return sums_[range.end - all_.first] - sums_[range.first - all_.first];
  }
  [[nodiscard]] double snr(SampleRange range) const {
    return sum(range) / noise_ / std::sqrt(static_cast<double>(range.size()));
  }

  // These two lie within a width of the box. The first has the best S/N, and the second is over half of the height.
  [[nodiscard]] SampleRange matched() const;
  [[nodiscard]] SampleRange upper_half() const;
  // The range with all that falls away from it and stays over the noise.
  [[nodiscard]] SampleRange with_wings(SampleRange range) const;

 private:
  Surroundings(std::span<const LineSample> samples, SampleRange box, const LineProfile::Baseline& baseline,
               double noise);
  static std::optional<Surroundings> between_flanks(std::span<const LineSample> samples, SampleRange box,
                                                    bool is_power);

  [[nodiscard]] double mean(SampleRange range) const { return sum(range) / static_cast<double>(range.size()); }
  template <class Score>
  [[nodiscard]] SampleRange best(SampleRange range, const Score& score) const;

  SampleRange box_;
  SampleRange all_;
  double noise_;  // of one sample, if it were white noise that gave that of the box
  std::vector<double> sums_{0};
};

}  // namespace sluice
