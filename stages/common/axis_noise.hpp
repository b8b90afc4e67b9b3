// The correlation that filters and sums give noise along an axis.
#pragma once

#include <vector>

#include "sluice/kernels/portable.hpp"
#include "sluice/stages/common/gamma_sum.hpp"

namespace sluice {

// How noise is correlated along one axis. Each sample is a weighted sum of *inputs*, which have a variance of 1: the
// source's samples, or those of the latest stage that squared or transformed them.
//
// What would take too long to work out throws an InputError.
class AxisNoise {
 public:
  // The part of a sample's variance that lies in differences between neighbouring sums of so many source samples.
  struct Octave {
    double samples;
    double share;
  };

  AxisNoise() = default;
  // The inputs' correlation, from lag 0 on.
  explicit AxisNoise(std::vector<double> correlation) : correlation_(std::move(correlation)) {}

  [[nodiscard]] AxisNoise filtered(const std::vector<double>& taps) const;
  // With a sliding window.
  [[nodiscard]] AxisNoise summed(u64 length) const;
  // With sums that do not overlap.
  [[nodiscard]] AxisNoise integrated(u64 length) const;
  // The samples become the inputs.
  [[nodiscard]] AxisNoise restarted() const;
  // Their squares do.
  [[nodiscard]] AxisNoise squared() const;
  // A mean over `length` samples is subtracted. One over other samples than its own adds noise, and takes none away.
  void subtract_mean(double length, bool of_own_samples);

  // Before any mean is subtracted.
  [[nodiscard]] double variance() const { return covariance(0); }
  // The share of that which is left afterwards.
  [[nodiscard]] double share_left() const;
  // The samples over which the correlation is not 0.
  [[nodiscard]] u64 reach() const { return ceil_div(taps_.size() + correlation_.size() - 1, stride_); }
  // From one sample to the next.
  [[nodiscard]] u64 source_samples() const { return saturating_mul(stride_, static_cast<u64>(input_samples_)); }
  // How many samples it takes to measure a variance as well as one independent sample does.
  [[nodiscard]] double redundancy() const;
  // Of the variance that is left after a mean is subtracted, if the inputs are independent.
  [[nodiscard]] std::vector<Octave> octaves() const;
  // If the inputs are squares: a sample as a sum of independent ones.
  [[nodiscard]] std::vector<GammaSum::Term> independent_parts() const;

 private:
  [[nodiscard]] double covariance(u64 lag) const;
  // The variance of a long sum, for each input in it.
  [[nodiscard]] double density() const;
  [[nodiscard]] std::vector<GammaSum::Term> parts_of_long_sum() const;
  [[nodiscard]] u64 taps_after(u64 length) const;

  std::vector<double> correlation_{1};
  std::vector<double> amplitudes_{1};  // the correlation of what the inputs are the squares of
  std::vector<double> taps_{1};
  u64 stride_ = 1;          // inputs from one sample to the next
  double mean_weight_ = 0;  // of each input in a mean that is subtracted; negative if it adds noise
  // If each input stands for a long sum: its length, its variance, and its parts.
  double input_samples_ = 1;
  double input_variance_ = 1;
  std::vector<GammaSum::Term> input_parts_{{1, 1}};
};

}  // namespace sluice
