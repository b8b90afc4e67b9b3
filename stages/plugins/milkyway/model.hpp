// MilkyWay@home's model of one SDSS stripe: a smooth background and tidal streams.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "kernels/steps.hpp"

namespace sluice::milkyway {

inline constexpr double kDegree = std::numbers::pi / 180;

struct Range {
  double min = 0;
  double max = 0;
  u64 steps = 1;

  [[nodiscard]] double step() const { return (max - min) / static_cast<double>(steps); }
  [[nodiscard]] double at(double position) const { return min + (position * step()); }
};

struct Area {
  Range magnitude;
  Range mu;  // degrees along the stripe
  Range nu;  // and across it
};

// What a parameter file fixes for all trials.
struct Survey {
  u64 wedge = 0;
  u64 convolve = 120;
  double inner_power = 1;
  double outer_power = 1;
  std::array<double, 3> quadratic{};  // a, b and c
  bool has_auxiliary_profile = false;
  std::vector<Area> areas;  // the stripe, then its cuts
};

enum class Edition : std::uint8_t { of_2011, current };

struct Model {
  Survey survey;
  Edition edition = Edition::current;
  bool modfit = false;
  bool broken_power_law = false;

  // With the disc comes the quadratic term.
  [[nodiscard]] bool has_disc() const { return edition == Edition::current && !broken_power_law; }
};

struct StreamShape {
  double epsilon = 0;
  double mu = 0;
  double r = 0;
  double theta = 0;
  double phi = 0;
  double sigma = 0;
};

enum class Problem : std::uint8_t { not_a_number, flattening, halo_scale, halo_share, width, not_finite };
inline constexpr std::array<std::string_view, 6> kProblemTexts{"a parameter is not finite",
                                                               "q is 0",
                                                               "r0 is negative",
                                                               "the background's epsilon is outside 0 to 1",
                                                               "a stream's sigma is 0",
                                                               "a result is not finite"};

// What a fit varies.
struct Trial {
  static constexpr u64 kValuesOfStream = 6;

  std::optional<double> epsilon;
  double q = 1;
  double r0 = 0;
  std::vector<StreamShape> streams;

  // A frame has epsilon (a NaN if absent), q and r0, or only the two of them that the edition fits; then the streams.
  static std::optional<u64> streams_in_frame(u64 values);
  static Trial from_frame(std::span<const double> values, Edition edition, std::optional<double> unfitted_epsilon);
  [[nodiscard]] std::vector<double> frame() const;

  [[nodiscard]] std::optional<Problem> problem(Edition edition) const;
};

// Not quite a unit vector, since the rotation is given to 12 digits.
Vector stripe_direction(u64 wedge, double mu, double nu);

BackgroundShares background_shares(const Model& model, const Trial& trial);
// In the order that the steps take.
std::vector<Density> densities_of(const Model& model, const Trial& trial);
// `integrals` has the background's, then each stream's.
Mixture mixture_of(const Model& model, const Trial& trial, std::span<const double> integrals);

}  // namespace sluice::milkyway
