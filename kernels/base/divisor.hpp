// Division by a number that is known before a kernel starts, with a multiplication: a GPU has no divider.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

template <class Word>
class BasicDivisor {
 public:
  explicit constexpr BasicDivisor(u64 divisor = 1)
      : inverse_(kUnbounded / divisor), divisor_(static_cast<Word>(divisor)) {}

  [[nodiscard]] SLUICE_HOST_DEVICE Word value() const { return divisor_; }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 quotient(u64 number) const {
    const u64 guess = guess_quotient(number);
    return guess + (left_over(number, guess) >= divisor_ ? 1 : 0);
  }

  [[nodiscard]] SLUICE_HOST_DEVICE Word remainder(u64 number) const {
    const Word left = left_over(number, guess_quotient(number));
    return left >= divisor_ ? left - divisor_ : left;
  }

 private:
  // Right, or one too small.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 guess_quotient(u64 number) const {
#ifdef __CUDA_ARCH__
    return __umul64hi(number, inverse_);
#else
    return static_cast<u64>((u128{number} * inverse_) >> 64U);
#endif
  }

  [[nodiscard]] SLUICE_HOST_DEVICE Word left_over(u64 number, u64 guess) const {
    return static_cast<Word>(number) - (static_cast<Word>(guess) * divisor_);
  }

  u64 inverse_;
  Word divisor_;
};

using Divisor = BasicDivisor<u32>;      // from 1 to 2^31
using WideDivisor = BasicDivisor<u64>;  // from 1 on

}  // namespace sluice
