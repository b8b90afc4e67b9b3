#include <algorithm>

#include "sluice/kernels/device/frame_parts.hpp"
#include "sluice/kernels/window_sum/sum_passes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sluice/kernels/window_sum/window_sum_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Consecutive outputs between two wrap-arounds: each term of theirs is consecutive in memory too.
struct Segment {
  u64 to;
  u64 count;
  std::array<u64, kMaxTerms> from;
};

template <class Sum>
HWY_INLINE void add_segment(const Sum* from, Sum* to, const Segment& segment, u64 terms, bool adds_to_result) {
  to += segment.to;
  const Sum* start = adds_to_result ? to : from + segment.from[0];
  const u64 first_term = adds_to_result ? 0 : 1;
  u64 at = 0;
  if constexpr (!std::is_same_v<Sum, u128>) {
    const hn::ScalableTag<Sum> tag;
    const u64 lanes = hn::Lanes(tag);
    for (; at + (2 * lanes) <= segment.count; at += 2 * lanes) {
      auto low = hn::LoadU(tag, start + at);
      auto high = hn::LoadU(tag, start + at + lanes);
      for (u64 term = first_term; term < terms; ++term) {
        low = hn::Add(low, hn::LoadU(tag, from + segment.from[term] + at));
        high = hn::Add(high, hn::LoadU(tag, from + segment.from[term] + at + lanes));
      }
      hn::StoreU(low, tag, to + at);
      hn::StoreU(high, tag, to + at + lanes);
    }
    // The tail is one more pair of vectors, overlapping the last, unless that would add a term twice.
    if (at > 0 && at < segment.count && !adds_to_result) {
      for (at = segment.count - (2 * lanes); at < segment.count; at += lanes) {
        auto sum = hn::LoadU(tag, start + at);
        for (u64 term = 1; term < terms; ++term) sum = hn::Add(sum, hn::LoadU(tag, from + segment.from[term] + at));
        hn::StoreU(sum, tag, to + at);
      }
    }
  }
  for (; at < segment.count; ++at) {
    Sum sum = start[at];
    for (u64 term = first_term; term < terms; ++term) sum += from[segment.from[term] + at];
    to[at] = sum;
  }
}

// The compiler vectorises this for each target.
template <class T, class Sum>
HWY_NOINLINE void widen_slice(const T* HWY_RESTRICT from, Sum* HWY_RESTRICT to, Slice slice) {
  for (u64 at = slice.begin; at < slice.end; ++at) to[at] = static_cast<Sum>(+from[at]);
}

// A part takes a slice of the outer positions if there are plenty, or else a slice of every segment.
template <class Sum>
HWY_NOINLINE void add_part(const SumPass<Sum>& pass, u64 part, u64 parts) {
  const bool by_outer = parts == 1 || pass.outer >= 4 * parts;
  std::array<Segment, kMaxTerms + 1> segments{};
  u64 used = 0;
  for (u64 row = 0; row < pass.to_length; ++used) {
    Segment& segment = segments[used];
    u64 rows = pass.to_length - row;
    for (u64 term = 0; term < pass.terms; ++term) {
      const u64 source = (row + pass.offset + (term * pass.step)) % pass.from_length;
      rows = std::min(rows, pass.from_length - source);
      segment.from[term] = source * pass.inner;
    }
    const Slice slice = by_outer ? Slice{0, rows * pass.inner} : Slice::of(rows * pass.inner, part, parts);
    for (u64 term = 0; term < pass.terms; ++term) segment.from[term] += slice.begin;
    segment.to = (row * pass.inner) + slice.begin;
    segment.count = slice.end - slice.begin;
    row += rows;
  }
  const Slice outers = by_outer ? Slice::of(pass.outer, part, parts) : Slice{0, pass.outer};
  for (u64 outer = outers.begin; outer < outers.end; ++outer) {
    for (u64 index = 0; index < used; ++index) {
      add_segment(pass.from + (outer * pass.from_length * pass.inner), pass.to + (outer * pass.to_length * pass.inner),
                  segments[index], pass.terms, pass.adds_to_result);
    }
  }
}

struct SimdBackend {
  Crew& crew;
  u64 parts;

  template <class T, class Sum>
  void widen(const T* from, Sum* to, u64 count) const {
    crew.for_each(parts, [&](u64 part) { widen_slice(from, to, Slice::of(count, part, parts)); });
  }

  template <class Sum>
  void add(const SumPass<Sum>& pass) const {
    crew.for_each(parts, [&](u64 part) { add_part(pass, part, parts); });
  }

  void narrow(const u128* from, u64* to, u64 count, bool is_signed, u32* overflow) const {
    crew.for_each(parts, [&](u64 part) {
      const Slice slice = Slice::of(count, part, parts);
      for (u64 at = slice.begin; at < slice.end; ++at) {
        if (!fits_64_bits(from[at], is_signed)) std::atomic_ref(*overflow).store(1, std::memory_order_relaxed);
        to[at] = static_cast<u64>(from[at]);
      }
    });
  }
};

void window_sum_simd(Crew& crew, const WindowSum& sum, const SumBuffers& buffers) {
  run_sum_passes(sum, buffers, SimdBackend{crew, parts_of_frame(sum.over(1).elements(), crew)});
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(window_sum_simd);

void window_sum_on_cpu(Crew& crew, const WindowSum& sum, const SumBuffers& buffers) {
  HWY_DYNAMIC_DISPATCH(window_sum_simd)(crew, sum, buffers);
}

}  // namespace sluice
#endif
