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

// Frames, candidates or signals, with their weights.
struct Tally {
  u64 count = 0;
  double sum = 0;
  double squares = 0;

  static Tally of_count(u64 count) { return {count, static_cast<double>(count), static_cast<double>(count)}; }
  Tally& operator+=(const Tally& more) { return *this = {count + more.count, sum + more.sum, squares + more.squares}; }
  [[nodiscard]] Tally at_most(const Tally& whole) const { return count < whole.count ? *this : whole; }
  // They are as certain as sum / unit counts of this weight each. With none, that is the weight of those in `whole`.
  [[nodiscard]] double unit(const Tally& whole) const {
    const Tally& some = sum > 0 && squares > 0 ? *this : whole;
    return some.squares > 0 ? some.squares / some.sum : 1;
  }
};

// Past this count Boost's series give up, and their limits agree with them to all the digits printed.
inline constexpr double kMostCount = 1e8;

// Garwood's interval for the mean of a Poisson count.
inline Estimate poisson_mean(double seen) {
  if (seen > kMostCount) return {seen, seen - std::sqrt(seen), seen + 1 + std::sqrt(seen)};
  return {seen, seen == 0 ? 0 : boost::math::gamma_p_inv(seen, kTail, kQuick),
          boost::math::gamma_p_inv(seen + 1, 1 - kTail, kQuick)};
}

// For each of these frames.
inline Estimate poisson_mean(const Tally& candidates, const Tally& frames) {
  const double unit = candidates.unit(frames);
  return poisson_mean(candidates.sum / unit).times(unit / frames.sum);
}

// Clopper and Pearson's interval. It is that of the rarer of passes and misses, so their weights set the unit.
inline Estimate binomial_share(const Tally& passes, const Tally& trials) {
  if (trials.sum == 0) return {0, 0, 1};
  if (passes.sum > 0.75 * trials.sum) {
    const bool has_misses = passes.count < trials.count && passes.sum < trials.sum;
    const Estimate missed = binomial_share(
        has_misses ? Tally{0, trials.sum - passes.sum, trials.squares - passes.squares} : Tally{}, trials);
    return {1 - missed.value, 1 - missed.high, 1 - missed.low};
  }
  const double share = passes.sum / trials.sum;
  const double hits = passes.sum / passes.unit(trials);
  const double misses = (trials.sum - passes.sum) / passes.unit(trials);
  if (misses > kMostCount) {
    const Estimate limit = poisson_mean(passes, trials);
    const double narrowing = std::sqrt(1 - share);
    return {share, std::lerp(share, limit.low, narrowing), std::lerp(share, limit.high, narrowing)};
  }
  return {share, hits == 0 ? 0 : boost::math::ibeta_inv(hits, misses + 1, kTail, kQuick),
          boost::math::ibeta_inv(hits + 1, misses, 1 - kTail, kQuick)};
}

// One bin of a turn-on curve.
struct Bin {
  double low = 0;
  double high = 0;
  double mean = 0;
  Tally signals{};
  Tally found{};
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
    if (bin.signals.sum == 0) continue;
    Pool pool{bin.mean, bin.mean, bin.found.sum, bin.signals.sum};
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
