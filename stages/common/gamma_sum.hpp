// The tail of summed noise powers, from which levels are set.
#pragma once

#include <vector>

namespace sluice {

// The distribution of a weighted sum of independent gamma variables, which is that of any sum of powers of Gaussians,
// however they are correlated. With no terms it is the limit of many: a Gaussian.
class GammaSum {
 public:
  struct Term {
    double weight;
    double powers;  // of complex Gaussians; a real one's square is half of one
  };

  GammaSum() = default;
  explicit GammaSum(const std::vector<Term>& terms);

  // Each of one list times each of the other. Terms of nearly equal weight are merged, so that few remain.
  static std::vector<Term> products(const std::vector<Term>& some, const std::vector<Term>& others);

  [[nodiscard]] bool is_gaussian() const { return terms_.empty(); }
  // Each term becomes the sum of independent copies with these weights and counts.
  [[nodiscard]] GammaSum summed(const std::vector<Term>& copies) const { return GammaSum(products(terms_, copies)); }
  [[nodiscard]] GammaSum with_more_powers(double factor) const { return summed({{1, factor}}); }
  [[nodiscard]] GammaSum mirrored() const { return summed({{-1, 1}}); }

  [[nodiscard]] double skewness() const { return 2 * moment(3); }
  [[nodiscard]] double excess_kurtosis() const { return 6 * moment(4); }
  // The chance of lying more than this many deviations over the mean.
  [[nodiscard]] double tail(double deviations) const;

 private:
  [[nodiscard]] double moment(int order) const;
  [[nodiscard]] double saddlepoint_tail(double deviations) const;

  std::vector<Term> terms_;  // by rising weight, and with a variance of 1 in all
};

double gaussian_tail(double deviations);

// Where a test that holds at `low` and fails at `high` changes, to the last digit or so.
template <class Test>
double last_where(double low, double high, const Test& holds) {
  constexpr int kHalvings = 80;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (low + high) / 2;
    (holds(middle) ? low : high) = middle;
  }
  return low;
}

}  // namespace sluice
