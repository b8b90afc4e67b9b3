// The example plug-in's kernel, which limits samples.
#pragma once

#include <sluice/kernels/device/grid.hpp>

// The kernel, for both devices.
struct ClipSamples {
  static constexpr sluice::u32 kGpuLanes = 4;

  sluice::AnySamples input;
  float* output;
  float limit;

  template <sluice::u32 Lanes>
  SLUICE_HOST_DEVICE void run(sluice::u64 /*row*/, sluice::u64 column) const {
    auto values = input.load<float, Lanes>(column);
    for (float& value : values) value = value > limit ? limit : value;
    sluice::store(values, output + column);
  }
};
