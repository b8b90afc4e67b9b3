// The grid kernels behind the steps. A lane is one line of sight, so all lanes read the same point at once.
#pragma once

#include "kernels/steps.hpp"

namespace sluice::milkyway {

template <class Real, u32 Lanes>
struct Sights {
  PerLane<Real, Lanes> slope;
  PerLane<Real, Lanes> offset;
  PerLane<Real, Lanes> miss;
  PerLane<Real, Lanes> rise;

  SLUICE_HOST_DEVICE void set(u32 lane, const Sight<double>& sight) {
    slope[lane] = static_cast<Real>(sight.slope);
    offset[lane] = static_cast<Real>(sight.offset);
    miss[lane] = static_cast<Real>(sight.miss);
    rise[lane] = static_cast<Real>(sight.rise);
  }
  SLUICE_HOST_DEVICE Sight<Real> operator[](u32 lane) const {
    return {slope[lane], offset[lane], miss[lane], rise[lane]};
  }
};

// A row is a run of radii, and a column a direction.
template <class Shape, Precision kPrecision>
struct RunSums {
  using Real = std::conditional_t<kPrecision == Precision::full, double, float>;

  Shape shape;
  AreaTables area;
  u64 first;
  u64 directions;
  double* sums;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    Sights<Real, Lanes> sights;
    PerLane<double, Lanes> factors;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const u64 direction = first + column + lane;
      const Band& band = area.bands[direction / area.along];
      const Aim aim = shape.aim(((area.equator[direction % area.along] * band.cosine) + band.lift).unit());
      sights.set(lane, aim.sight);
      factors[lane] = aim.factor * band.solid_angle;
    }

    const u64 radius = row * kRadiiInRun;
    const auto* points = reinterpret_cast<const Point<Real>*>(area.points) + (radius * area.nodes);
    const u64 remaining = area.radii - radius;
    const auto count = static_cast<u32>((remaining < kRadiiInRun ? remaining : kRadiiInRun) * area.nodes);
    PerLane<Real, Lanes> sum{};
    PerLane<Real, Lanes> excess{};
    for (u32 index = 0; index < count; ++index) {
      const Point<Real> point = points[index];
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const Real density = shape.at(sights[lane], point.distance);
        if constexpr (kPrecision == Precision::compensated) {
          add_compensated(sum[lane], excess[lane], point.weight, density);
        } else {
          sum[lane] = multiply_add(point.weight, density, sum[lane]);
        }
      }
    }
    for (u32 lane = 0; lane < Lanes; ++lane)
      sums[(row * directions) + column + lane] = factors[lane] * (double{sum[lane]} - double{excess[lane]});
  }
};

// One density as each star's apparent place sees it.
template <class Shape>
struct StarDensities {
  Shape shape;
  const Star* stars;
  const Node* nodes;
  u64 node_count;
  double* densities;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 column) const {
    Sights<double, Lanes> sights;
    PerLane<double, Lanes> factors;
    PerLane<double, Lanes> distances;
    PerLane<double, Lanes> decays;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const Star& star = stars[column + lane];
      const Aim aim = shape.aim(star.direction);
      sights.set(lane, aim.sight);
      factors[lane] = aim.factor * star.spread.scale;
      distances[lane] = star.distance;
      decays[lane] = star.spread.decay;
    }

    PerLane<double, Lanes> sum{};
    for (u64 index = 0; index < node_count; ++index) {
      const Node node = nodes[index];
      PerLane<double, Lanes> values;
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < Lanes; ++lane) values[lane] = shape.at(sights[lane], distances[lane] * node.stretch);
      if (node.open_square != 0) {
        SLUICE_INDEPENDENT_LANES
        for (u32 lane = 0; lane < Lanes; ++lane) values[lane] *= power_of_two(decays[lane] * node.open_square);
      }
      for (u32 lane = 0; lane < Lanes; ++lane) sum[lane] = multiply_add(node.weight, values[lane], sum[lane]);
    }
    for (u32 lane = 0; lane < Lanes; ++lane) densities[column + lane] = factors[lane] * sum[lane];
  }
};

struct StarScores {
  Mixture mixture;
  const Star* stars;
  u64 count;
  const double* densities;
  double* scores;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 column) const {
    for (u64 star = column; star < column + Lanes; ++star) score(star);
  }

 private:
  [[nodiscard]] SLUICE_HOST_DEVICE double term_of(u64 component, u64 star) const {
    double density = densities[(component * count) + star];
    if (component == 0) {
      const BackgroundShares& shares = mixture.background;
      density = shares.halo * (density + stars[star].quadratic);
      if (shares.disc != 0) density += shares.disc * densities[((mixture.streams + 1) * count) + star];
    }
    return mixture.factors[component] * density;
  }

  SLUICE_HOST_DEVICE void score(u64 star) const {
    constexpr double kLeastTerm = 1e-15;
    constexpr double kFloor = -241;
    double total = 0;
    for (u64 component = 0; component <= mixture.streams; ++component) {
      const double term = term_of(component, star);
      total += term;
      scores[((1 + component) * count) + star] =
          std::abs(term) < kLeastTerm ? kFloor : std::log10(term / mixture.total_weight);
    }
    scores[star] = std::log10(total / mixture.total_weight);
    for (u64 stream = 1; stream <= mixture.streams; ++stream)
      scores[((1 + mixture.streams + stream) * count) + star] = term_of(stream, star) / total;
  }
};

// From [row][part][item] to [row][bundle].
struct BundleSums {
  const double* values;
  u64 parts;
  u64 items;
  double* sums;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    for (u64 bundle = column; bundle < column + Lanes; ++bundle) {
      const u64 first = bundle * kBundle;
      const u64 end = first + kBundle < items ? first + kBundle : items;
      double sum = 0;
      for (u64 part = row * parts; part < (row + 1) * parts; ++part) {
        for (u64 item = first; item < end; ++item) sum += values[(part * items) + item];
      }
      sums[(row * ceil_div(items, kBundle)) + bundle] = sum;
    }
  }
};

struct CopyAsDoubles {
  AnySamples from;
  double* to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 column) const {
    store(from.load<double, Lanes>(column), to + column);
  }
};

}  // namespace sluice::milkyway
