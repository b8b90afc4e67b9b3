// A filter of finite length along the middle axis of [outer][length][inner], as a sum of products.
#pragma once

#include <cmath>

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/device/tile.hpp"

namespace sluice {

struct FirShape {
  u64 outer = 1;
  u64 length = 1;
  u64 inner = 1;
  u64 taps = 1;

  // Only whole windows give an output.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 outputs() const { return length - (taps - 1); }
};

// Each output adds its products from tap 0, which meets the newest sample, on. Tiling does not alter that order.
struct FirPass {
  SampleReader from;
  ValueType type{};  // of the taps and the sums; any but float32
  const std::byte* taps = nullptr;
  FirShape shape;
  SampleWriter to;
};

void run_fir(const Queue& queue, const FirPass& pass);
void run_fir_on_gpu(const Queue& queue, const FirPass& pass);

// Reals are rounded once, which both devices do alike.
template <class Value>
SLUICE_HOST_DEVICE Value add_product(Value sum, Value tap, Value sample) {
  if constexpr (std::is_floating_point_v<Value>) {
    return std::fma(tap, sample, sum);
  } else {
    return sum + (tap * sample);
  }
}

}  // namespace sluice
