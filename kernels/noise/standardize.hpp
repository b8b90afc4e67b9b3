// Subtracts measured means from samples, and divides them by their deviations.
#pragma once

#include "sluice/kernels/noise/few_numbers.hpp"
#include "sluice/kernels/noise/moments.hpp"
#include "sluice/kernels/noise/stretches.hpp"

namespace sluice {

// Gives the frames of each batch one deviation, the root mean square of their own. A row is a batch; a column one of
// a frame's moments.
struct PoolDeviations {
  Tiling batches;
  Moments moments;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 batch, u64 first) const {
    for (u64 column = first; column < first + Lanes; ++column) {
      const u64 begin = (batches.begin_of(batch) * batches.inner) + column;
      const u64 end = begin + (batches.size_of(batch) * batches.inner);
      double squares = 0;
      double count = 0;
      for (u64 at = begin; at < end; at += batches.inner) {
        if (moments.deviation[at] <= 0) continue;
        squares += moments.count[at] * moments.deviation[at] * moments.deviation[at];
        count += moments.count[at];
      }
      for (u64 at = begin; at < end && count > 0; at += batches.inner)
        moments.deviation[at] = std::sqrt(squares / count);
    }
  }
};

// Writes (sample - mean) / deviation, both taken on a straight line between the centres of the two nearest tiles.
// A tile counts by the samples it holds, so a sliver at the end of the data does no harm. That makes the result a ratio
// of straight lines: (weight x (sample - centre) + shift) / noise.
template <class Real>
struct Standardize {
  using Value = Real;

  struct Line {
    Real start;
    Real slope;

    [[nodiscard]] SLUICE_HOST_DEVICE Real at(Real distance) const { return std::fma(distance, slope, start); }
  };

  struct Terms {
    Real centre;
    Line weight;
    Line shift;
    Line noise;
    u32 first_measured;  // other places rest on too few samples; theirs become NaNs, and are counted
    u32 measured;
  };

  Real* reals;  // a plane for each term
  u32* places;
  u64 pitch;
  u64* counts;

  static Standardize in(Carver& scratch, const StretchLayout& stretches, u64* unmeasured) {
    const u64 pitch = ceil_to(stretches.terms(), 16) | 16U;  // so that the planes do not share the cache's sets
    return {scratch.take<Real>(7 * pitch), scratch.take<u32>(2 * pitch), pitch, unmeasured};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE Terms terms(u64 at) const {
    const auto line = [&](u64 plane) { return Line{reals[(plane * pitch) + at], reals[((plane + 1) * pitch) + at]}; };
    return {reals[at], line(1), line(3), line(5), places[at], places[pitch + at]};
  }

  SLUICE_HOST_DEVICE void set_terms(u64 at, const Terms& terms) const {
    const std::array all{terms.centre,      terms.weight.start, terms.weight.slope, terms.shift.start,
                         terms.shift.slope, terms.noise.start,  terms.noise.slope};
    for (u64 plane = 0; plane < all.size(); ++plane) reals[(plane * pitch) + at] = all[plane];
    places[at] = terms.first_measured;
    places[pitch + at] = terms.measured;
  }

  SLUICE_HOST_DEVICE Real operator()(Real sample, const Terms& terms, StretchPlace place, u32& counted) const {
    const Real distance = distance_of<Real>(place);
    const Real ratio =
        std::fma(terms.weight.at(distance), sample - terms.centre, terms.shift.at(distance)) / terms.noise.at(distance);
    const bool is_measured = place.in_stretch - terms.first_measured < terms.measured;
    const u32 lost = is_measured ? 0 : 1;
    counted += is_finite(sample) ? lost : 0;
    const Real result = is_measured ? ratio : std::numeric_limits<Real>::quiet_NaN();
    return is_finite(sample) ? result : sample;
  }
};

// Finds Standardize's terms. A row is a position on `outer`; a column one stretch of one series.
template <class Real>
struct DrawLines {
  using Line = typename Standardize<Real>::Line;

  Tiling tiling;
  u64 tiles;
  Moments moments;
  double centring;     // 1, or 0 to leave the mean in
  double least_count;  // of the samples that a result rests on
  Standardize<Real> to;

  [[nodiscard]] Grid grid() const { return {tiling.outer, (tiles + 1) * tiling.inner, 32}; }

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    const u64 inner = tiling.inner;
    for (u64 column = first; column < first + Lanes; ++column) {
      // Past either end, the one tile that is there stands for both.
      const u64 left = (row * tiles * inner) + (column < inner ? column : column - inner);
      const u64 right = (row * tiles * inner) + (column < tiles * inner ? column : column - inner);
      to.set_terms((row * (tiles + 2) * inner) + column, between(left, right));
    }
  }

 private:
  [[nodiscard]] SLUICE_HOST_DEVICE typename Standardize<Real>::Terms between(u64 left, u64 right) const {
    // A tile that is constant, or mostly a dropout, says nothing of the noise or of the baseline beside it.
    const auto yields_to = [&](u64 own, u64 other) {
      return moments.count[own] > 0 && moments.deviation[own] <= 0 && moments.deviation[other] > 0;
    };
    if (yields_to(left, right)) left = right;
    if (yields_to(right, left)) right = left;
    const double left_count = moments.count[left];
    const double right_count = moments.count[right];
    const double per_position = 1 / static_cast<double>(tiling.tile);
    const auto [first, end] = measured_places(left_count, right_count, left == right);
    const double left_noise = std::abs(moments.deviation[moments.deviation[left] != 0 ? left : right]);
    const double right_noise = std::abs(moments.deviation[moments.deviation[right] != 0 ? right : left]);
    if (left_noise == 0) return {0, {0, 0}, {0, 0}, {1, 0}, first, end - first};

    // The slopes of tiny noise would underflow. A power of two on all three lines changes no digit of their ratio.
    const double lift = std::max(left_noise, right_noise) < 0x1p-64 ? 0x1p64 : 1;
    const double most = std::max({left_count, right_count, 1.0}) / lift;
    const auto line = [&, left_weight = left_count / most, right_weight = right_count / most](double from,
                                                                                              double last) {
      return Line{static_cast<Real>(left_weight * from),
                  static_cast<Real>(((right_weight * last) - (left_weight * from)) * per_position)};
    };
    const auto centre = static_cast<Real>(centring * moments.mean[left_count > 0 ? left : right]);
    return {centre,
            line(1, 1),
            line(centre - (centring * moments.mean[left]), centre - (centring * moments.mean[right])),
            line(left_noise, right_noise),
            first,
            end - first};
  }

  // Samples of unequal weights count as the square of their sum over the sum of their squares. That is the most in the
  // middle of a stretch, and falls toward either end.
  [[nodiscard]] SLUICE_HOST_DEVICE std::array<u32, 2> measured_places(double left, double right, bool same) const {
    const auto size = static_cast<u32>(tiling.tile);
    if (std::min(left, right) >= least_count || left + right == 0) return {0, size};
    if (same) return {0, 0};
    const auto suffices = [&](u32 place) {
      const auto past = static_cast<double>(place);
      const auto rest = static_cast<double>(size - place);
      const double weights = (rest * left) + (past * right);
      return weights > 0 && weights * weights >= least_count * ((rest * rest * left) + (past * past * right));
    };
    const auto first_that = [&](bool wanted, u32 low, u32 high) {
      while (low < high) {
        const u32 middle = low + ((high - low) / 2);
        if (suffices(middle) == wanted)
          high = middle;
        else
          low = middle + 1;
      }
      return low;
    };
    const u32 half = (size / 2) + 1;
    const u32 first = first_that(true, 0, half);
    return {first, first_that(false, half, size)};
  }
};

}  // namespace sluice
