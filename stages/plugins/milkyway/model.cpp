#include "model.hpp"

#include <algorithm>

namespace sluice::milkyway {
namespace {

constexpr double kCurrentHaloScale = 12;

Density halo_of(const Model& model, const Trial& trial) {
  const Spheroid spheroid{1 / trial.q};
  const double inner = model.survey.inner_power;
  const double outer = model.survey.outer_power;
  if (model.broken_power_law) return BrokenPowerLaw{spheroid, inner, outer};
  const double core = model.edition == Edition::current ? kCurrentHaloScale : trial.r0;
  if (inner == 1 && outer == 1) return HernquistHalo{spheroid, core};
  return PowerHalo{spheroid, core, inner, 3 - inner + outer};
}

TidalStream tube_of(const StreamShape& stream, u64 wedge) {
  const Vector axis{std::sin(stream.theta) * std::cos(stream.phi), std::sin(stream.theta) * std::sin(stream.phi),
                    std::cos(stream.theta)};
  const Vector to_sun = stripe_direction(wedge, stream.mu, 0).unit() * -stream.r;
  return {axis, to_sun.across(axis), std::sqrt(std::numbers::log2e / 2) / stream.sigma};
}

}  // namespace

std::optional<u64> Trial::streams_in_frame(u64 values) {
  const u64 of_background = values % kValuesOfStream;
  if (of_background != 2 && of_background != 3) return std::nullopt;
  return values / kValuesOfStream;
}

Trial Trial::from_frame(std::span<const double> values, Edition edition, std::optional<double> unfitted_epsilon) {
  const size_t of_background = values.size() % kValuesOfStream;
  Trial trial;
  if (of_background == 3) {
    trial = {std::isnan(values[0]) ? std::nullopt : std::optional(values[0]), values[1], values[2]};
  } else if (edition == Edition::current) {
    trial = {values[0], values[1], kCurrentHaloScale};
  } else {
    trial = {unfitted_epsilon, values[0], values[1]};
  }
  for (auto rest = values.subspan(of_background); !rest.empty(); rest = rest.subspan(kValuesOfStream))
    trial.streams.push_back({rest[0], rest[1], rest[2], rest[3], rest[4], rest[5]});
  return trial;
}

std::vector<double> Trial::frame() const {
  std::vector values{epsilon.value_or(std::numeric_limits<double>::quiet_NaN()), q, r0};
  for (const StreamShape& stream : streams)
    values.insert(values.end(), {stream.epsilon, stream.mu, stream.r, stream.theta, stream.phi, stream.sigma});
  return values;
}

std::optional<Problem> Trial::problem(Edition edition) const {
  std::vector<double> values = frame();
  if (edition == Edition::of_2011) values[0] = epsilon.value_or(0);
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return Problem::not_a_number;
  if (q == 0) return Problem::flattening;
  if (edition == Edition::of_2011 && r0 < 0) return Problem::halo_scale;
  if (edition == Edition::current && (values[0] < 0 || values[0] > 1)) return Problem::halo_share;
  if (std::ranges::count(streams, 0.0, &StreamShape::sigma) != 0) return Problem::width;
  return std::nullopt;
}

Vector stripe_direction(u64 wedge, double mu, double nu) {
  constexpr double kNode = 95 * kDegree;  // the right ascension at which all stripes cross the equator
  constexpr u64 kLastNorthernWedge = 46;
  constexpr std::array<Vector, 3> kToGalactic{{{-0.054875539726, -0.873437108010, -0.483834985808},
                                               {0.494109453312, -0.444829589425, 0.746982251810},
                                               {-0.867666135858, -0.198076386122, 0.455983795705}}};
  const double tilt = ((2.5 * static_cast<double>(wedge)) - 25 - (wedge > kLastNorthernWedge ? 180 : 0)) * kDegree;
  const double from_node = (mu * kDegree) - kNode;
  const double x = std::cos(from_node) * std::cos(nu * kDegree);
  const double in_plane = std::sin(from_node) * std::cos(nu * kDegree);
  const double y = (in_plane * std::cos(tilt)) - (std::sin(nu * kDegree) * std::sin(tilt));
  const double z = (in_plane * std::sin(tilt)) + (std::sin(nu * kDegree) * std::cos(tilt));
  const Vector equatorial{(x * std::cos(kNode)) - (y * std::sin(kNode)), (x * std::sin(kNode)) + (y * std::cos(kNode)),
                          z};
  return {kToGalactic[0].dot(equatorial), kToGalactic[1].dot(equatorial), kToGalactic[2].dot(equatorial)};
}

BackgroundShares background_shares(const Model& model, const Trial& trial) {
  return model.has_disc() ? BackgroundShares{*trial.epsilon, 1 - *trial.epsilon} : BackgroundShares{};
}

std::vector<Density> densities_of(const Model& model, const Trial& trial) {
  std::vector densities{halo_of(model, trial)};
  for (const StreamShape& stream : trial.streams) densities.emplace_back(tube_of(stream, model.survey.wedge));
  if (background_shares(model, trial).disc != 0) densities.emplace_back(ThickDisc{});
  return densities;
}

Mixture mixture_of(const Model& model, const Trial& trial, std::span<const double> integrals) {
  Mixture mixture{.background = background_shares(model, trial), .streams = trial.streams.size(), .total_weight = 0};
  const double background_epsilon = model.edition == Edition::current ? 0 : trial.epsilon.value_or(0);
  for (size_t component = 0; component < integrals.size(); ++component) {
    const double weight = std::exp(component == 0 ? background_epsilon : trial.streams[component - 1].epsilon);
    mixture.factors.at(component) = weight / integrals[component];
    mixture.total_weight += weight;
  }
  return mixture;
}

}  // namespace sluice::milkyway
