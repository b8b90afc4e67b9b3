// One step of an evaluation: some directions of an area, or some stars.
//
// Sums have one order, whatever the steps and threads. A direction's points are summed in runs of kRadiiInRun radii,
// and the runs of kBundle directions, or the scores of as many stars, into one double. The host adds those in turn.
#pragma once

#include <sluice/kernels/device/grid.hpp>
#include <span>

#include "kernels/densities.hpp"

namespace sluice::milkyway {

inline constexpr u64 kRadiiInRun = 32;
inline constexpr u64 kBundle = 32;
inline constexpr u64 kMostStreams = 32;

enum class Precision : std::uint8_t { single, compensated, full };

// A true distance that an apparent one may stand for. Its weight has all the factors that depend only on distance.
template <class Real>
struct alignas(2 * sizeof(Real)) Point {
  Real distance;
  Real weight;
};

// One step across the stripe.
struct Band {
  double cosine;
  Vector lift;         // toward the stripe's pole
  double solid_angle;  // of each of its cells
};

// Directions are numbered along the stripe first.
struct AreaTables {
  const std::byte* points = nullptr;  // [radius][node], of the precision's type
  const Vector* equator = nullptr;    // the stripe's, at each step along it
  const Band* bands = nullptr;
  u64 radii = 0;
  u64 nodes = 0;
  u64 along = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE u64 runs() const { return ceil_div(radii, kRadiiInRun); }
};

// A node of the convolution over a star's true brightness.
struct Node {
  double stretch;  // true distance over apparent
  double weight;
  double open_square;  // the offset in magnitudes, squared, where the kernel's width varies with distance. Else 0.
};

// The convolution at one apparent distance: a node's weight is scale * weight * 2^(decay * open_square).
struct Spread {
  double scale;
  double decay;
};

struct Star {
  Vector direction;
  double distance;
  Spread spread;
  double quadratic;  // the background's quadratic term, convolved
};

// The background is halo * (the halo + the quadratic term) + disc * the disc.
struct BackgroundShares {
  double halo = 1;
  double disc = 0;
};

// Densities come as the halo, each stream, and then the disc if it has a share.
struct AreaStep {
  AreaTables area;
  Precision precision;
  std::span<const Density> densities;
  u64 first;
  u64 directions;
  double* scratch;  // [run][direction]
  double* sums;     // [density][bundle]
};

struct Mixture {
  BackgroundShares background;
  u64 streams = 0;
  std::array<double, kMostStreams + 1> factors{};  // each component's weight over its integral, the background first
  double total_weight = 1;
};

// A star's scores: the log-likelihood of the mixture, that of each component, and its probability for each stream.
constexpr u64 score_count(u64 streams) {
  return 2 + (2 * streams);
}

struct StarStep {
  const Star* stars;
  u64 count;
  const Node* nodes;
  u64 node_count;
  std::span<const Density> densities;
  Mixture mixture;
  double* scratch;  // [density][star], then [score][star]
  double* sums;     // [score][bundle]
};

// Brings a frame to where the host can read it.
struct TrialStep {
  AnySamples frame;
  u64 count;
  double* values;
};

using Step = std::variant<TrialStep, AreaStep, StarStep>;

void run_step_on_cpu(const Queue& queue, const Step& step);
void run_step_on_gpu(const Queue& queue, const Step& step);

inline void run_step(const Queue& queue, const Step& step) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return run_step_on_gpu(queue, step);
  }
  run_step_on_cpu(queue, step);
}

}  // namespace sluice::milkyway
