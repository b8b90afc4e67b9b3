// The order of additions in a window sum. Both devices follow it, so float sums agree bit for bit.
//
// Axes are summed first to last. A window of up to 16 is added from its first sample on. A longer one is built
// from a ladder of sums of 16, 256, ... samples, one pass for each base-16 digit of its size. Nothing is ever
// subtracted, so a sum is untouched by samples outside its window and by where a block begins.
#pragma once

#include <utility>

#include "sluice/kernels/window_sum/window_sum.hpp"

namespace sluice {

inline constexpr u64 kMaxTerms = 16;

// to[o][i][n] (+)= the sum over k < terms of from[o][(i + offset + k * step) mod from_length][n]
template <class Sum>
struct SumPass {
  const Sum* from;
  Sum* to;
  u64 outer;
  u64 from_length;
  u64 to_length;
  u64 inner;
  u64 offset;
  u64 step;
  u64 terms;
  bool adds_to_result;
};

// `whole` names the arrays and the axis's place in them. `rungs` are two spare arrays.
template <class Sum, class Backend>
void sum_along(const SumAxis& axis, const SumPass<Sum>& whole, std::array<Sum*, 2> rungs, const Backend& backend) {
  SumPass<Sum> digit = whole;
  digit.offset = axis.wraps ? (axis.length - (axis.window / 2)) % axis.length : 0;
  for (u64 rest = axis.window;; rest /= kMaxTerms) {
    digit.terms = rest <= kMaxTerms ? rest : rest % kMaxTerms;
    if (digit.terms != 0) {
      backend.add(digit);
      digit.offset = (digit.offset + (digit.terms * digit.step)) % axis.length;
      digit.adds_to_result = true;
    }
    if (rest <= kMaxTerms) return;

    SumPass<Sum> rung = digit;
    rung.to = rungs[0];
    rung.to_length = digit.from_length - (axis.wraps ? 0 : (kMaxTerms - 1) * digit.step);
    rung.offset = 0;
    rung.terms = kMaxTerms;
    rung.adds_to_result = false;
    backend.add(rung);
    digit.from = rung.to;
    digit.from_length = rung.to_length;
    digit.step *= kMaxTerms;
    std::swap(rungs[0], rungs[1]);
  }
}

// Integers are summed as unsigned, which gives signed samples the right bits too.
template <class T, class Sum, class Backend>
void sum_as(const WindowSum& sum, const SumBuffers& buffers, const Backend& backend) {
  constexpr bool kNarrows = std::is_same_v<Sum, u128>;
  const auto spare = [&](u64 number) {
    return reinterpret_cast<Sum*>(buffers.scratch + (number * padded(sum.elements() * sizeof(Sum))));
  };
  u32 last = 0;
  for (u32 index = 0; index < sum.rank; ++index) last = sum.axes[index].window > 1 ? index : last;

  const auto* from = reinterpret_cast<const Sum*>(buffers.input);
  if constexpr (sizeof(T) < sizeof(Sum)) {
    backend.widen(reinterpret_cast<const T*>(buffers.input), spare(0), sum.elements());
    from = spare(0);
  }
  u64 outer = 1;
  u64 inner = sum.elements();
  for (u32 index = 0; index <= last; ++index) {
    const SumAxis& axis = sum.axes[index];
    inner /= axis.length;
    if (axis.window > 1 || index == last) {
      Sum* to = index == last && !kNarrows ? reinterpret_cast<Sum*>(buffers.output) : spare(from == spare(0) ? 1 : 0);
      const SumPass<Sum> whole{from, to, outer, axis.length, axis.summed_length(), inner, 0, 1, 0, false};
      sum_along(axis, whole, axis.window > kMaxTerms ? std::array{spare(2), spare(3)} : std::array<Sum*, 2>{}, backend);
      from = to;
    }
    outer *= axis.summed_length();
  }
  if constexpr (kNarrows) {
    backend.narrow(from, reinterpret_cast<u64*>(buffers.output), outer * inner, std::is_signed_v<T>, buffers.overflow);
  }
}

SLUICE_HOST_DEVICE inline bool fits_64_bits(u128 sum, bool is_signed) {
  return is_signed ? static_cast<i128>(sum) == static_cast<i64>(sum) : sum == static_cast<u64>(sum);
}

// A Backend runs the three steps on its device: widen, add and narrow.
template <class Backend>
void run_sum_passes(const WindowSum& sum, const SumBuffers& buffers, const Backend& backend) {
  visit_sample_type(sum.type, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      sum_as<T, T>(sum, buffers, backend);
    } else if (sum.working_size() == sizeof(u128)) {
      sum_as<T, u128>(sum, buffers, backend);
    } else if (sum.working_size() == sizeof(u64)) {
      sum_as<T, u64>(sum, buffers, backend);
    } else if constexpr (sizeof(T) <= sizeof(u32)) {
      sum_as<T, u32>(sum, buffers, backend);
    }
  });
}

}  // namespace sluice
