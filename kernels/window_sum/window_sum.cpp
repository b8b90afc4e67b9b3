#include "sluice/kernels/window_sum/window_sum.hpp"

#include <algorithm>
#include <bit>

#include "sluice/kernels/window_sum/sum_passes.hpp"

namespace sluice {
namespace {

// Bits that hold the sum of any window, whatever its samples.
u64 bits_needed(const WindowSum& sum) {
  u64 terms = 1;
  for (u32 axis = 0; axis < sum.rank; ++axis) terms = saturating_mul(terms, sum.axes[axis].window);
  return (8 * size_of(sum.type)) + static_cast<u64>(std::bit_width(terms - 1));
}

}  // namespace

SampleType WindowSum::sum_type() const {
  if (is_float(type)) return type;
  if (bits_needed(*this) <= 32) return is_signed(type) ? SampleType::int32 : SampleType::uint32;
  return is_signed(type) ? SampleType::int64 : SampleType::uint64;
}

u64 WindowSum::working_size() const {
  return !is_float(type) && bits_needed(*this) > 64 ? sizeof(u128) : size_of(sum_type());
}

u64 WindowSum::elements() const {
  u64 count = 1;
  for (u32 axis = 0; axis < rank; ++axis) count = saturating_mul(count, axes[axis].length);
  return count;
}

u64 WindowSum::scratch_bytes() const {
  const bool has_ladder = std::ranges::any_of(axes, [](const SumAxis& axis) { return axis.window > kMaxTerms; });
  return saturating_mul(padded(saturating_mul(elements(), working_size())), has_ladder ? 4 : 2);
}

}  // namespace sluice
