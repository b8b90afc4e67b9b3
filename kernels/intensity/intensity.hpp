// Adds planes of powers, or squared voltages, into a total intensity.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/device/tile.hpp"

namespace sluice {

// What is read to get one power.
enum class Amplitude : std::uint8_t { none, real, complex };

// Adds the powers of some planes of [rows][planes][columns], lowest plane first.
struct TotalPower {
  SampleReader from;
  SampleWriter to;  // of the float type in which it computes
  u64 rows = 1;
  u64 planes = 1;
  u64 columns = 1;
  u64 chosen_planes = 1;  // a bit for each
  Amplitude amplitude = Amplitude::none;
};

void add_powers(const Queue& queue, const TotalPower& pass);

}  // namespace sluice
