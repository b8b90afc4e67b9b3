// Running sums down the columns go into a band of rows that stays in the first-level cache. Sums across follow a
// band at a time, because their unaligned loads would stall on stores that had only just been made.
#include "sluice/kernels/fused/frame_sums_cpu.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sluice/kernels/fused/frame_sums_cpu.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Sum = std::int32_t;
constexpr u64 kMargin = 16;  // sums on each side of a band's row: the most lanes, and room for the wrap
using Tag = hn::CappedTag<Sum, kMargin>;

struct Band {
  u64 pitch;
  u64 rows;

  explicit Band(const FrameWindow& window)
      : pitch((ceil_div(window.across.length, kMargin) + 1) * kMargin), rows(std::max<u64>(2048 / pitch, 2)) {}
};

// The last vector overlaps the one before, so `step` must be repeatable.
template <class Step>
HWY_INLINE void for_each_vector(u64 count, const Step& step) {
  const u64 lanes = hn::Lanes(Tag());
  for (u64 at = 0; at + lanes < count; at += lanes) step(at);
  step(count - lanes);
}

template <class T>
HWY_INLINE auto load_widened(const T* samples) {
  return hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<T, Tag>(), samples));
}

// Fills `rows` rows of the band, for the windows from `first` on. The band's last row holds those just before,
// unless it starts `afresh`.
template <class T>
HWY_NOINLINE void sum_down(const FrameWindow& window, const T* frame, u64 first, u64 rows, bool afresh, Band shape,
                           Sum* band) {
  const u64 columns = window.across.length;
  const u64 height = window.down.window;
  const u64 length = window.down.length;
  const u64 top = length - window.down.lead();
  const auto row_of = [=](u64 row) {
    row += top;
    row -= row >= length ? length : 0;
    return frame + ((row >= length ? row - length : row) * columns);
  };
  const Sum* previous = band + ((shape.rows - 1) * shape.pitch);
  for (u64 row = first; row < first + rows; ++row, previous = band, band += shape.pitch) {
    if (afresh && row == first) {
      for_each_vector(columns, [&](u64 at) {
        auto sum = hn::Zero(Tag());
        for (u64 term = 0; term < height; ++term) sum = hn::Add(sum, load_widened(row_of(row + term) + at));
        hn::StoreU(sum, Tag(), band + at);
      });
      continue;
    }
    const T* entering = row_of(row + height - 1);
    const T* leaving = row_of(row - 1);
    for_each_vector(columns, [&](u64 at) {
      const auto change = hn::Sub(load_widened(entering + at), load_widened(leaving + at));
      hn::StoreU(hn::Add(hn::LoadU(Tag(), previous + at), change), Tag(), band + at);
    });
  }
}

template <u32 Width>
HWY_NOINLINE Sum sum_across(const FrameWindow& window, Sum* band, u64 rows, u64 pitch, Sum* sums,
                            const std::byte* upcoming) {
  const u64 count = window.across.sums;
  const u64 sample_size = window.sample_size;
  const u64 row_bytes = window.across.length * sample_size;
  if (window.across.wraps) {
    for (Sum* row = band; row < band + (rows * pitch); row += pitch) {
      std::copy_n(row + count - (Width / 2), Width / 2, row - (Width / 2));
      std::copy_n(row, (Width - 1) / 2, row + count);
    }
  }
  const Sum* from = band - window.across.lead();
  auto greatest = hn::Set(Tag(), INT32_MIN);
  for (u64 row = 0; row < rows; ++row, from += pitch, sums += count, upcoming += row_bytes) {
    for_each_vector(count, [&](u64 at) {
      hwy::Prefetch(upcoming + (at * sample_size));
      auto sum = hn::LoadU(Tag(), from + at);
      for (u32 term = 1; term < Width; ++term) sum = hn::Add(sum, hn::LoadU(Tag(), from + at + term));
      hn::StoreU(sum, Tag(), sums + at);
      greatest = hn::Max(greatest, sum);
    });
  }
  return hn::GetLane(hn::MaxOfLanes(Tag(), greatest));
}

Sum sum_frame_simd(const FrameWindow& window, const std::byte* frame, Slice slice, Sum* sums, std::byte* scratch) {
  constexpr u64 kPrefetchBytes = u64{10} << 10U;
  const Band shape(window);
  Sum* band = reinterpret_cast<Sum*>(scratch) + kMargin;
  const u64 row_bytes = u64{window.across.length} * window.sample_size;
  const u64 ahead = std::max(kPrefetchBytes, (shape.rows + window.down.window) * row_bytes);
  Sum greatest = INT32_MIN;
  for (u64 first = slice.begin; first < slice.end; first += shape.rows) {
    const u64 rows = std::min(shape.rows, slice.end - first);
    visit_sample_type(window.type, [&]<class T>(T) {
      if constexpr (sizeof(T) <= 2)
        sum_down(window, reinterpret_cast<const T*>(frame), first, rows, first == slice.begin, shape, band);
    });
    greatest =
        std::max(greatest, visit_width(window.across.window, [&](auto width) {
                   return sum_across<width()>(window, band, rows, shape.pitch, sums + (first * window.across.sums),
                                              frame + (first * row_bytes) + ahead);
                 }));
  }
  return greatest;
}

u64 band_bytes(const FrameWindow& window) {
  return ((Band(window).pitch * Band(window).rows) + kMargin) * sizeof(Sum);
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(sum_frame_simd);

u64 frame_sums_scratch_bytes(const FrameWindow& window) {
  return padded(std::max(HWY_STATIC_DISPATCH(band_bytes)(window), may_reach_scratch_bytes(window)));
}

std::int32_t sum_frame_on_cpu(const FrameWindow& window, const std::byte* frame, Slice rows, std::int32_t* sums,
                              std::byte* scratch) {
  return HWY_DYNAMIC_DISPATCH(sum_frame_simd)(window, frame, rows, sums, scratch);
}

}  // namespace sluice
#endif
