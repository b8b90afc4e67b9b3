// Adds planes of powers, or squared voltages, into a total intensity.
#pragma once

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// What is read to get one power.
enum class Amplitude : std::uint8_t { none, real, complex };

// Adds the powers of some planes of [rows][planes][columns], lowest plane first.
template <class Real>
struct TotalPower {
  AnySamples from;
  Real* to;
  u64 planes;
  u64 columns;
  u64 chosen_planes;  // a bit for each
  Amplitude amplitude;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    PerLane<Real, Lanes> sums{};
    u64 first = (row * planes * columns) + column;
    for (u64 left = chosen_planes; left != 0; left >>= 1U, first += columns) {
      if (left % 2 == 0) continue;
      const PerLane<Real, Lanes> powers = powers_at<Lanes>(first);
      for (u32 lane = 0; lane < Lanes; ++lane) sums[lane] += powers[lane];
    }
    store(sums, to + (row * columns) + column);
  }

 private:
  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> powers_at(u64 first) const {
    PerLane<Real, Lanes> powers;
    if (amplitude == Amplitude::complex) {
      const auto parts = from.load<Real, 2 * Lanes>(2 * first);
      for (u32 lane = 0; lane < Lanes; ++lane)
        powers[lane] = (parts[2 * lane] * parts[2 * lane]) + (parts[(2 * lane) + 1] * parts[(2 * lane) + 1]);
      return powers;
    }
    powers = from.load<Real, Lanes>(first);
    if (amplitude == Amplitude::none) return powers;
    for (u32 lane = 0; lane < Lanes; ++lane) powers[lane] *= powers[lane];
    return powers;
  }
};

}  // namespace sluice
