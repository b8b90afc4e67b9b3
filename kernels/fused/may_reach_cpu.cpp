#include <algorithm>

#include "sluice/kernels/fused/frame_sums_cpu.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sluice/kernels/fused/may_reach_cpu.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tower = std::uint16_t;
constexpr u64 kMostLanes = 32;  // also the margin of a band's rows
using Tag = hn::CappedTag<Tower, kMostLanes>;

u64 pitch_of(const FrameWindow& window) {
  return (ceil_div(window.across.length, kMostLanes) + 1) * kMostLanes;
}
u64 band_rows_of(const FrameWindow& window) {
  return ceil_div(2048, pitch_of(window));
}

// Saturated sums cannot be run by subtraction, so each is added afresh.
template <u32 Terms>
HWY_INLINE auto saturated_sum(const Tower* first, u64 stride) {
  auto sum = hn::LoadU(Tag(), first);
  for (u32 term = 1; term < Terms; ++term) sum = hn::SaturatedAdd(sum, hn::LoadU(Tag(), first + (term * stride)));
  return sum;
}

template <u32 Height>
HWY_NOINLINE void saturate_down(const Tower* top, u64 columns, u64 rows, Tower* band, u64 pitch, u64 prefetch_ahead) {
  const u64 lanes = hn::Lanes(Tag());
  for (; rows > 0; --rows, top += columns, band += pitch) {
    for (u64 next = 0; next < columns; next += lanes) {
      const u64 at = std::min(next, columns - lanes);
      hwy::Prefetch(top + next + prefetch_ahead);
      hn::StoreU(saturated_sum<Height>(top + at, columns), Tag(), band + at);
    }
  }
}

template <u32 Width>
HWY_NOINLINE bool reaches_across(FrameWindow::Axis across, Tower* band, u64 rows, u64 pitch, Tower least) {
  const u64 lanes = hn::Lanes(Tag());
  const u64 count = across.sums;
  if (across.wraps) {
    for (Tower* row = band; row < band + (rows * pitch); row += pitch)
      std::copy_n(row, FrameWindow::kWidest - 1, row + count);
  }
  auto greatest = hn::Zero(Tag());
  for (u64 next = 0; next < count; next += lanes) {
    const Tower* column = band + std::min(next, count - lanes);
    for (u64 row = 0; row < rows; ++row) greatest = hn::Max(greatest, saturated_sum<Width>(column + (row * pitch), 1));
  }
  return !hn::AllTrue(Tag(), hn::Lt(greatest, hn::Set(Tag(), least)));
}

bool may_reach_simd(const FrameWindow& window, const Tower* frame, Slice slice, Tower least, Tower* band) {
  const u64 columns = window.across.length;
  const u64 pitch = pitch_of(window);
  const u64 band_rows = band_rows_of(window);
  const u64 ahead = (window.down.window * columns) + 2048;
  for (u64 first = slice.begin; first < slice.end; first += band_rows) {
    const u64 rows = std::min(band_rows, slice.end - first);
    visit_width(window.down.window, [&](auto height) {
      saturate_down<height()>(frame + (first * columns), columns, rows, band, pitch, ahead);
    });
    if (visit_width(window.across.window,
                    [&](auto width) { return reaches_across<width()>(window.across, band, rows, pitch, least); }))
      return true;
  }
  return false;
}

u64 screen_bytes(const FrameWindow& window) {
  return pitch_of(window) * band_rows_of(window) * sizeof(Tower);
}

bool can_screen(const FrameWindow& window, Level level) {
  return window.type == SampleType::uint16 && level.least_key > 0 && level.least_key <= UINT16_MAX &&
         !window.down.wraps && window.down.window <= FrameWindow::kWidest && window.across.sums >= kMostLanes;
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(may_reach_simd);

u64 may_reach_scratch_bytes(const FrameWindow& window) {
  return HWY_STATIC_DISPATCH(screen_bytes)(window);
}

bool may_reach_on_cpu(const FrameWindow& window, const std::byte* frame, Slice rows, Level level, std::byte* scratch) {
  return !HWY_STATIC_DISPATCH(can_screen)(window, level) ||
         HWY_DYNAMIC_DISPATCH(may_reach_simd)(window, reinterpret_cast<const std::uint16_t*>(frame), rows,
                                              static_cast<std::uint16_t>(level.least_key),
                                              reinterpret_cast<std::uint16_t*>(scratch));
}

}  // namespace sluice
#endif
