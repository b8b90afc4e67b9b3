// Reads voltage samples of any type as real and imaginary parts.
#pragma once

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// The two parts of a complex sample. Unsigned ones have no volts in the middle of their range.
template <class Real>
SLUICE_HOST_DEVICE PerLane<Real, 2> voltage_at(const AnySamples& samples, u64 sample) {
  Real middle = 0;
  if (samples.type == SampleType::uint8) middle = 127.5;
  if (samples.type == SampleType::uint16) middle = 32767.5;
  if (samples.type == SampleType::uint32) middle = 0x1p31;
  if (samples.type == SampleType::uint64) middle = 0x1p63;
  const PerLane<Real, 2> parts = samples.load<Real, 2>(2 * sample);
  return {parts[0] - middle, parts[1] - middle};
}

}  // namespace sluice
