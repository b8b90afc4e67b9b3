// Confidence intervals for counts and shares, and the points at which a turn-on curve crosses a level.
#pragma once

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <optional>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice::tune {

inline constexpr double kTail = 0.15865525393145707;
// Six digits are printed, and the default precision would take longer than a sweep.
inline constexpr boost::math::policies::policy<boost::math::policies::promote_double<false>,
                                               boost::math::policies::digits10<10>>
    kQuick;

// A value with its central interval of one standard deviation, 68.27%.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;

  [[nodiscard]] Estimate times(double factor) const { return {value * factor, low * factor, high * factor}; }
};

// Clopper and Pearson's interval.
inline Estimate binomial_share(u64 passes, u64 trials) {
  const auto hits = static_cast<double>(std::min(passes, trials));
  const double misses = static_cast<double>(trials) - hits;
  return {hits / static_cast<double>(trials), hits == 0 ? 0 : boost::math::ibeta_inv(hits, misses + 1, kTail, kQuick),
          misses == 0 ? 1 : boost::math::ibeta_inv(hits + 1, misses, 1 - kTail, kQuick)};
}

// Garwood's interval for the mean of a Poisson count.
inline Estimate poisson_mean(u64 count) {
  const auto seen = static_cast<double>(count);
  // Past here Boost's series give up, and the two agree to all the digits printed.
  if (seen > 1e8) return {seen, seen - std::sqrt(seen), seen + 1 + std::sqrt(seen)};
  return {seen, count == 0 ? 0 : boost::math::gamma_p_inv(seen, kTail, kQuick),
          boost::math::gamma_p_inv(seen + 1, 1 - kTail, kQuick)};
}

// One bin of a turn-on curve.
struct Bin {
  double low = 0;
  double high = 0;
  double mean = 0;
  u64 signals = 0;
  u64 found = 0;
};

// Where a turn-on curve reaches this efficiency, after it has been made to rise. Nothing if it does not cross it.
inline std::optional<double> turn_on_point(const std::vector<Bin>& bins, double efficiency) {
  // Neighbouring bins are pooled until none is below the one before it.
  struct Pool {
    double first;
    double last;
    double passes;
    double signals;

    [[nodiscard]] double share() const { return passes / signals; }
  };
  std::vector<Pool> pools;
  for (const Bin& bin : bins) {
    if (bin.signals == 0) continue;
    Pool pool{bin.mean, bin.mean, static_cast<double>(bin.found), static_cast<double>(bin.signals)};
    for (; !pools.empty() && pools.back().share() > pool.share(); pools.pop_back())
      pool = {pools.back().first, pool.last, pools.back().passes + pool.passes, pools.back().signals + pool.signals};
    pools.push_back(pool);
  }
  const auto above = std::ranges::find_if(pools, [&](const Pool& pool) { return pool.share() >= efficiency; });
  if (above == pools.begin() || above == pools.end()) return std::nullopt;
  const Pool& below = *(above - 1);
  return std::lerp(below.last, above->first, (efficiency - below.share()) / (above->share() - below.share()));
}

}  // namespace sluice::tune
