// A bin whose power rises and falls as the beam drifts over a source.
#pragma once

#include "sluice/kernels/chirp/gamma_tail.hpp"
#include "sluice/kernels/chirp/power_search.hpp"

namespace sluice {

struct GaussianTest {
  static constexpr float kLeastScore = -12;  // of a best Gaussian

  u32 points = 0;  // of a bin's profile
  float sigma = 0;
  u32 reach = 0;  // of the core that gives the height. The floor comes from beyond twice this.
  u32 edge = 0;   // the points at either end that are no position
  float power_threshold = 0;
  float peak_threshold = 0;
  float chisqr_threshold = 0;
  float null_threshold = 0;
};

// How much better a Gaussian explains a profile than a flat line does. It is 0 at the two thresholds.
class GaussianScore {
 public:
  explicit GaussianScore(const GaussianTest& test)
      : half_points_(test.points / 2.0), fitted_(half_points_ - 1), flat_(half_points_ - 0.5) {
    at_thresholds_ = of(test.chisqr_threshold, test.null_threshold);
  }

  [[nodiscard]] SLUICE_HOST_DEVICE double of(double chisqr, double null_chisqr) const {
    return fitted_.log_chance(chisqr * half_points_) - flat_.log_chance(null_chisqr * half_points_) - at_thresholds_;
  }

  // Under this, even a perfect fit scores less.
  [[nodiscard]] double least_null_for(double score) const {
    const double level = flat_.level_with(fitted_.log_chance(0) - at_thresholds_ - score);
    return level > flat_.least() ? level / half_points_ : 0;
  }

 private:
  double half_points_;
  GammaTail fitted_;
  GammaTail flat_;
  double at_thresholds_ = 0;
};

class GaussianSearch final : public PowerSearch {
 public:
  GaussianSearch(u32 length, u32 spectra, const GaussianTest& test, std::vector<std::byte>& constants);

  [[nodiscard]] u64 scratch_bytes(u64 most_rows) const override;
  void run(const PowerJob& job) const override;

 private:
  u32 length_;
  u32 group_;  // the spectra in a point
  GaussianTest test_;
  GaussianScore score_;
  float core_weight_ = 0;
  ConstantTable<float> template_;
};

}  // namespace sluice
