// Describes the window sums that have fused kernels.
#pragma once

#include <optional>
#include <tuple>

#include "sluice/kernels/window_sum/window_sum.hpp"

namespace sluice {

// The hot case of a window sum, which has kernels of its own: a small window on a plane of 8- or 16-bit integers.
struct FrameWindow {
  static constexpr u32 kWidest = 16;
  static constexpr u32 kTallest = 16;

  struct Axis {
    u32 length;
    u32 window;
    u32 sums;
    bool wraps;

    // Sums are numbered from the first whole window, or round a circle from the one centred on sample 0.
    [[nodiscard]] SLUICE_HOST_DEVICE u32 lead() const { return wraps ? window / 2 : 0; }
  };

  SampleType type;
  u32 sample_size;
  Axis down;
  Axis across;

  static std::optional<FrameWindow> of(const WindowSum& sum) {
    const auto& [time, rows, columns] = std::tie(sum.axes[0], sum.axes[1], sum.axes[2]);
    const bool small_window = time.window == 1 && rows.window <= kTallest && columns.window <= kWidest;
    const bool fills_vectors = rows.summed_length() >= 8 && columns.summed_length() >= 16;
    if (size_of(sum.type) > 2 || sum.rank != 3 || !small_window || !fills_vectors ||
        rows.length * columns.length > INT32_MAX) {
      return std::nullopt;
    }
    const auto narrow = [](const SumAxis& axis) {
      return Axis{static_cast<u32>(axis.length), static_cast<u32>(axis.window), static_cast<u32>(axis.summed_length()),
                  axis.wraps};
    };
    return FrameWindow{sum.type, static_cast<u32>(size_of(sum.type)), narrow(rows), narrow(columns)};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 frame_bytes() const { return u64{down.length} * across.length * sample_size; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 sums_per_frame() const { return u64{down.sums} * across.sums; }
};

// Calls `visitor` with the width as a std::integral_constant.
template <u32 Width = 1, class Visitor>
SLUICE_HOST_DEVICE decltype(auto) visit_width(u32 width, const Visitor& visitor) {
  if constexpr (Width < FrameWindow::kWidest) {
    if (width != Width) return visit_width<Width + 1>(width, visitor);
  }
  return visitor(std::integral_constant<u32, Width>{});
}

}  // namespace sluice
