// Division of the small numbers that count a tile's items, in two instructions of a GPU.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

class SmallDivisor {
 public:
  constexpr SmallDivisor() = default;
  explicit constexpr SmallDivisor(u64 divisor)
      : inverse_(static_cast<u32>(ceil_div(u64{1} << 31U, divisor))), divisor_(static_cast<u32>(divisor)) {}

  [[nodiscard]] SLUICE_HOST_DEVICE u32 value() const { return divisor_; }

  // The number times the divisor must be under 2^31.
  [[nodiscard]] SLUICE_HOST_DEVICE u32 quotient(u32 number) const {
    return static_cast<u32>((u64{2 * number} * inverse_) >> 32U);
  }

 private:
  u32 inverse_ = 1U << 31U;
  u32 divisor_ = 1;
};

}  // namespace sluice
