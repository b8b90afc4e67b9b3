#include "sluice/kernels/select/find_passing.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sluice/kernels/select/find_passing.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr u64 kAheadBytes = 4096;  // the hardware's own prefetch stops at every page
constexpr u64 kMostAheadBytes = u64{128} << 10U;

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
  // Hits are rare, so four vectors share one branch.
  constexpr u64 kPrefetchAhead = kAheadBytes / sizeof(T);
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

// These test a word of elements, and give a bit for each. Samples are oriented by flipping the bits of `flip`.
template <class T>
struct WordTests {
  using Tag = hn::CappedTag<T, Narrowing::kWord>;
  using Vector = hn::Vec<Tag>;
  static constexpr Tag kTag{};

  static HWY_INLINE u64 not_under(const T* samples, Vector flip, Vector least) {
    u64 word = 0;
    for (u64 at = 0; at < Narrowing::kWord; at += hn::Lanes(kTag))
      word |= bits_of(hn::Lt(load(samples + at, flip), least)) << at;
    return ~word;
  }

  static HWY_INLINE u64 not_under_each(const T* samples, Vector flip, const T* leasts) {
    u64 word = 0;
    for (u64 at = 0; at < Narrowing::kWord; at += hn::Lanes(kTag))
      word |= bits_of(hn::Lt(load(samples + at, flip), hn::LoadU(kTag, leasts + at))) << at;
    return ~word;
  }

  static HWY_INLINE u64 ends_rise_or_flat(const T* samples, Vector flip, u64 neighbour) {
    u64 word = 0;
    for (u64 at = 0; at < Narrowing::kWord; at += hn::Lanes(kTag)) {
      const Vector before = load(samples + at - neighbour, flip);
      const Vector here = load(samples + at, flip);
      const Vector after = load(samples + at + neighbour, flip);
      auto ends = hn::Or(hn::AndNot(hn::Lt(here, after), hn::Lt(before, here)),
                         hn::AndNot(hn::Eq(here, after), hn::Eq(before, here)));
      if constexpr (std::is_floating_point_v<T>) ends = hn::Or(ends, hn::IsNaN(here));
      word |= bits_of(ends) << at;
    }
    return word;
  }

  static HWY_INLINE Vector load(const T* samples, Vector flip) { return hn::Xor(hn::LoadU(kTag, samples), flip); }

  static HWY_INLINE u64 bits_of(hn::Mask<Tag> mask) {
    u64 bits = 0;
    hn::StoreMaskBits(kTag, mask, reinterpret_cast<std::uint8_t*>(&bits));
    return bits;
  }
};

// Writing more offsets than the word has costs less than a branch for each.
HWY_INLINE std::uint16_t* append_bits(u64 word, u64 first, std::uint16_t* offsets) {
  constexpr u64 kLastBit = u64{1} << 63U;
  std::uint16_t* const end = offsets + hwy::PopCount(word);
  do {
    for (u32 unrolled = 0; unrolled < 4; ++unrolled, word &= word - 1)
      *offsets++ = static_cast<std::uint16_t>(first + hwy::Num0BitsBelowLS1Bit_Nonzero64(word | kLastBit));
  } while (word != 0);
  return end;
}

template <class T>
void list_in(const SearchArea& area, const Screen& screen, const Narrowing& narrowing, PassingList& list) {
  constexpr u64 kWord = Narrowing::kWord;
  const auto* samples = reinterpret_cast<const T*>(area.samples);
  const auto* leasts = reinterpret_cast<const T*>(narrowing.leasts);
  const T least = screen.level.as<T>().least;
  const u64 neighbour = narrowing.neighbour;
  const u64 series_elements = narrowing.series_elements;
  const u64 ahead = (kAheadBytes / sizeof(T)) + (neighbour * sizeof(T) <= kMostAheadBytes ? neighbour : 0);
  using Tests = WordTests<T>;
  const auto flip = hn::Set(Tests::kTag, orient(T{}, screen.polarity));
  const auto all_least = hn::Set(Tests::kTag, least);
  std::uint16_t* next = list.offsets.data();
  u64 in_period = leasts != nullptr ? (narrowing.origin + area.begin) % narrowing.period : 0;
  u64 at = area.begin;
  for (bool is_sparse = true; at + kWord <= area.end; at += kWord) {
    for (u64 line = 0; line < kWord; line += 64 / sizeof(T)) hwy::Prefetch(samples + at + line + ahead);
    u64 word = 0;
    if (leasts == nullptr) {
      word = Tests::not_under(samples + at, flip, all_least);
    } else {
      word = Tests::not_under_each(samples + at, flip, leasts + in_period);
      in_period += in_period + kWord < narrowing.period ? kWord : kWord - narrowing.period;
    }
    // Where many words have hits, this branch would be guessed wrong too often.
    if (word == 0 && is_sparse) continue;
    is_sparse = static_cast<u64>(next - list.offsets.data()) * 4 * kWord < at - area.begin;
    if (at + kWord + neighbour <= series_elements && at >= neighbour)
      word &= Tests::ends_rise_or_flat(samples + at, flip, neighbour);
    next = append_bits(word, at - area.begin, next);
  }
  for (; at < area.end; ++at) {
    *next = static_cast<std::uint16_t>(at - area.begin);
    next += orient(samples[at], screen.polarity) < least ? 0 : 1;
  }
  list.count = static_cast<u32>(next - list.offsets.data());
}

void list_passing_simd(const SearchArea& area, const Screen& screen, const Narrowing& narrowing, PassingList& list) {
  visit_sample_type(area.type, [&]<class T>(T) { list_in<T>(area, screen, narrowing, list); });
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(find_passing_simd);
HWY_EXPORT(list_passing_simd);

u64 find_passing(const SearchArea& area, const Screen& screen) {
  return HWY_DYNAMIC_DISPATCH(find_passing_simd)(area, screen);
}

void list_passing(const SearchArea& area, const Screen& screen, const Narrowing& narrowing, PassingList& list) {
  HWY_DYNAMIC_DISPATCH(list_passing_simd)(area, screen, narrowing, list);
}

}  // namespace sluice
#endif
