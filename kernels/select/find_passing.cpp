#include "sluice/kernels/select/find_passing.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sluice/kernels/select/find_passing.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <Polarity Direction, class Vector>
auto passing_lanes(Vector samples, Vector limit) {
  const Vector high = Direction == Polarity::positive ? samples : limit;
  const Vector low = Direction == Polarity::positive ? limit : samples;
  return hn::Not(hn::Lt(high, low));
}

template <class T, Polarity Direction>
u64 find_in(const T* samples, u64 at, u64 end, TypedLevel<T> level) {
  const hn::ScalableTag<T> tag;
  const u64 lanes = hn::Lanes(tag);
  const auto limit = hn::Set(tag, orient(level.least, Direction));
  // Hits are rare, so four vectors share one branch. The hardware's own prefetch stops at every page.
  constexpr u64 kPrefetchAhead = 4096 / sizeof(T);
  for (; at + (4 * lanes) <= end; at += 4 * lanes) {
    for (u64 line = 0; line < 4 * lanes; line += 64 / sizeof(T)) hwy::Prefetch(samples + at + line + kPrefetchAhead);
    const auto first = hn::Or(passing_lanes<Direction>(hn::LoadU(tag, samples + at), limit),
                              passing_lanes<Direction>(hn::LoadU(tag, samples + at + lanes), limit));
    const auto second = hn::Or(passing_lanes<Direction>(hn::LoadU(tag, samples + at + (2 * lanes)), limit),
                               passing_lanes<Direction>(hn::LoadU(tag, samples + at + (3 * lanes)), limit));
    if (!hn::AllFalse(tag, hn::Or(first, second))) break;
  }
  for (; at + lanes <= end; at += lanes) {
    const auto lane = hn::FindFirstTrue(tag, passing_lanes<Direction>(hn::LoadU(tag, samples + at), limit));
    if (lane >= 0) return at + static_cast<u64>(lane);
  }
  while (at < end && orient(samples[at], Direction) < level.least) ++at;
  return at;
}

u64 find_passing_simd(const SearchArea& area, const Screen& screen) {
  return visit_sample_type(area.type, [&]<class T>(T) {
    const auto* samples = reinterpret_cast<const T*>(area.samples);
    return screen.polarity == Polarity::positive
               ? find_in<T, Polarity::positive>(samples, area.begin, area.end, screen.level.as<T>())
               : find_in<T, Polarity::negative>(samples, area.begin, area.end, screen.level.as<T>());
  });
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(find_passing_simd);

u64 find_passing(const SearchArea& area, const Screen& screen) {
  return HWY_DYNAMIC_DISPATCH(find_passing_simd)(area, screen);
}

}  // namespace sluice
#endif
