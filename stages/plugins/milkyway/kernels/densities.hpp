// The model's densities along a line of sight. Lengths are in kpc, on Galactic axes with the centre at 0.
//
// `aim()` does all that depends only on the direction, once and in double. `at()` then needs no vectors.
#pragma once

#include <variant>

#include "kernels/elementary.hpp"

namespace sluice::milkyway {

inline constexpr double kSunToCentre = 8.5;

struct Vector {
  double x = 0;
  double y = 0;
  double z = 0;

  SLUICE_HOST_DEVICE Vector operator+(const Vector& other) const { return {x + other.x, y + other.y, z + other.z}; }
  SLUICE_HOST_DEVICE Vector operator*(double factor) const { return {x * factor, y * factor, z * factor}; }
  [[nodiscard]] SLUICE_HOST_DEVICE double dot(const Vector& other) const {
    return (x * other.x) + (y * other.y) + (z * other.z);
  }
  [[nodiscard]] SLUICE_HOST_DEVICE Vector unit() const { return *this * (1 / std::sqrt(dot(*this))); }
  [[nodiscard]] SLUICE_HOST_DEVICE Vector across(const Vector& unit_axis) const {
    return *this + (unit_axis * -dot(unit_axis));
  }
};

// At distance s from the Sun, the square of some length is (slope * s + offset)^2 + miss. Unlike the expanded
// quadratic, that loses no digits near its minimum.
template <class Real>
struct Sight {
  Real slope = 0;
  Real offset = 0;
  Real miss = 0;
  Real rise = 0;  // the disc's: scale heights for each kpc

  [[nodiscard]] SLUICE_HOST_DEVICE Real along(Real s) const { return multiply_add(slope, s, offset); }
  [[nodiscard]] SLUICE_HOST_DEVICE Real square(Real s) const { return multiply_add(along(s), along(s), miss); }
};

struct Aim {
  Sight<double> sight;
  double factor = 1;  // of the density, all along it
};

// For the length of start + s * heading.
SLUICE_HOST_DEVICE inline Sight<double> sight_of(const Vector& start, const Vector& heading) {
  const double slope = std::sqrt(heading.dot(heading));
  const Vector unit = heading * (slope > 0 ? 1 / slope : 0);
  const Vector nearest = start.across(unit);
  return {slope, start.dot(unit), nearest.dot(nearest)};
}

struct Spheroid {
  double inverse_flattening = 1;

  [[nodiscard]] SLUICE_HOST_DEVICE Aim aim(const Vector& u) const {
    return {sight_of({-kSunToCentre, 0, 0}, {u.x, u.y, u.z * inverse_flattening})};
  }
};

struct HernquistHalo : Spheroid {
  double core = 0;

  template <class Real>
  [[nodiscard]] SLUICE_HOST_DEVICE Real at(const Sight<Real>& sight, Real s) const {
    const Real radius = std::sqrt(sight.square(s));
    const Real outer = radius + static_cast<Real>(core);
    return 1 / (radius * outer * (outer * outer));
  }
};

// 1 / (R^inner * (R + core)^outer)
struct PowerHalo : Spheroid {
  double core = 0;
  double inner = 1;
  double outer = 3;

  template <class Real>
  [[nodiscard]] SLUICE_HOST_DEVICE Real at(const Sight<Real>& sight, Real s) const {
    const Real radius = std::sqrt(sight.square(s));
    return power_of_two(multiply_add(static_cast<Real>(-inner), binary_logarithm(radius),
                                     static_cast<Real>(-outer) * binary_logarithm(radius + static_cast<Real>(core))));
  }
};

struct BrokenPowerLaw : Spheroid {
  double inner = 1;
  double outer = 1;

  template <class Real>
  [[nodiscard]] SLUICE_HOST_DEVICE Real at(const Sight<Real>& sight, Real s) const {
    constexpr Real kBreak = 12;
    constexpr auto kInSunsRadii = static_cast<Real>(1 / (kSunToCentre * kSunToCentre));
    const Real square = sight.square(s);
    const auto within = static_cast<Real>(-inner / 2);
    const auto beyond = static_cast<Real>(-outer / 2);
    return power_of_two((square < kBreak * kBreak ? within : beyond) * binary_logarithm(square * kInSunsRadii));
  }
};

struct ThickDisc {
  [[nodiscard]] SLUICE_HOST_DEVICE static Aim aim(const Vector& u) {
    // The model is defined with these roundings of 1 / 3.5 and 1 / 0.7.
    constexpr double kRadial = 0.285714286 * std::numbers::log2e;
    constexpr double kVertical = 1.428571429 * std::numbers::log2e;
    Sight<double> sight = sight_of({-kSunToCentre * kRadial, 0, 0}, {u.x * kRadial, u.y * kRadial, 0});
    sight.rise = std::abs(u.z) * kVertical;
    return {sight};
  }

  template <class Real>
  [[nodiscard]] SLUICE_HOST_DEVICE static Real at(const Sight<Real>& sight, Real s) {
    return power_of_two(-multiply_add(sight.rise, s, std::sqrt(sight.square(s))));
  }
};

// Its density depends only on the distance from a line, as a Gaussian.
struct TidalStream {
  Vector axis;
  Vector to_sun;         // from the axis, at right angles
  double sharpness = 1;  // the density halves at 1 / sharpness from the axis

  // The nearest approach is a factor of its own, which floats could not hold for a distant stream.
  [[nodiscard]] SLUICE_HOST_DEVICE Aim aim(const Vector& u) const {
    const Sight<double> sight = sight_of(to_sun * sharpness, u.across(axis) * sharpness);
    return {sight, power_of_two(-sight.miss)};
  }

  template <class Real>
  [[nodiscard]] SLUICE_HOST_DEVICE static Real at(const Sight<Real>& sight, Real s) {
    const Real along = sight.along(s);
    return power_of_two(-(along * along));
  }
};

using Density = std::variant<HernquistHalo, PowerHalo, BrokenPowerLaw, ThickDisc, TidalStream>;

}  // namespace sluice::milkyway
