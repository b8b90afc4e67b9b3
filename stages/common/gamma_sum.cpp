#include "sluice/stages/common/gamma_sum.hpp"

#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <map>
#include <numbers>

namespace sluice {
namespace {

// Far in a tail, the gamma function that divides the chance overflows, and the chance is rightly 0.
using Lenient =
    boost::math::policies::policy<boost::math::policies::overflow_error<boost::math::policies::ignore_error>>;

// By rising weight, the largest in size being about 1. A merged term has the variance and skewness of its parts.
std::vector<GammaSum::Term> merged_terms(const std::vector<GammaSum::Term>& terms) {
  constexpr double kWeightsToldApart = 64;
  constexpr double kNegligible = 1e-8;
  struct Cumulants {
    double second = 0;
    double third = 0;
  };

  double largest = 0;
  for (const GammaSum::Term& term : terms) largest = std::max(largest, std::abs(term.weight));
  std::map<double, Cumulants> groups;
  for (const GammaSum::Term& term : terms) {
    if (std::abs(term.weight) <= largest * kNegligible) continue;
    const double weight = term.weight / largest;
    Cumulants& group = groups[std::floor(weight * kWeightsToldApart)];
    group.second += term.powers * weight * weight;
    group.third += term.powers * weight * weight * weight;
  }
  std::vector<GammaSum::Term> merged;
  for (const auto& [place, group] : groups) {
    const double weight = group.third / group.second;
    merged.push_back({weight, group.second / (weight * weight)});
  }
  return merged;
}

}  // namespace

double gaussian_tail(double deviations) {
  return std::erfc(deviations / std::numbers::sqrt2) / 2;
}

GammaSum::GammaSum(const std::vector<Term>& terms) : terms_(merged_terms(terms)) {
  // Past this the gamma function's series are slow, and its tail is within 1% of a Gaussian's out to 6 deviations.
  constexpr double kMostPowers = 1e8;
  const double variance = moment(2);
  if (variance > kMostPowers) terms_.clear();
  for (Term& term : terms_) term.weight /= std::sqrt(variance);
}

std::vector<GammaSum::Term> GammaSum::products(const std::vector<Term>& some, const std::vector<Term>& others) {
  const std::vector<Term> factors = merged_terms(others);
  std::vector<Term> all;
  for (const Term& term : merged_terms(some)) {
    for (const Term& factor : factors) all.push_back({term.weight * factor.weight, term.powers * factor.powers});
  }
  return merged_terms(all);
}

double GammaSum::moment(int order) const {
  double sum = 0;
  for (const Term& term : terms_) sum += term.powers * std::pow(term.weight, order);
  return sum;
}

double GammaSum::tail(double deviations) const {
  if (is_gaussian()) return gaussian_tail(deviations);
  if (terms_.size() > 1)
    return deviations < 0 ? 1 - mirrored().saddlepoint_tail(-deviations) : saddlepoint_tail(deviations);
  const auto [weight, powers] = terms_.front();
  const double sum = powers + (deviations / weight);
  if (sum <= 0) return weight > 0 ? 1 : 0;
  return weight > 0 ? boost::math::gamma_q(powers, sum, Lenient{}) : boost::math::gamma_p(powers, sum, Lenient{});
}

// Lugannani and Rice's approximation, whose error stays at a few percent however far out it is taken.
double GammaSum::saddlepoint_tail(double deviations) const {
  constexpr double kNearestToMean = 0.01;  // at the mean itself the formula is 0 / 0
  constexpr double kSteepestTilt = 1e9;
  deviations = std::max(deviations, kNearestToMean);
  const auto mean_at = [&](double tilt) {
    double mean = 0;
    for (const auto [weight, powers] : terms_) mean += powers * weight * weight * tilt / (1 - (weight * tilt));
    return mean;
  };
  const double steepest = terms_.back().weight > 0 ? 1 / terms_.back().weight : kSteepestTilt;
  const double tilt = last_where(0, steepest, [&](double tried) { return mean_at(tried) < deviations; });

  double exponent = tilt * deviations;
  double variance = 0;
  for (const auto [weight, powers] : terms_) {
    exponent += powers * (std::log1p(-weight * tilt) + (weight * tilt));
    variance += powers * std::pow(weight / (1 - (weight * tilt)), 2);
  }
  const double root = std::sqrt(2 * exponent);
  const double density = std::exp(-exponent) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return gaussian_tail(root) + (density * ((1 / (tilt * std::sqrt(variance))) - (1 / root)));
}

}  // namespace sluice
