// Finds the series that run along one axis of an array.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// An array seen as many series along one of its axes: [outer][length][inner].
struct SeriesLayout {
  u64 length = 1;
  u64 inner = 1;
  u64 outer_per_frame = 1;
  u64 first_position = 0;  // of the first sample in memory; along time, its frame number

  // A single series along time is common, and needs no division. With `==` the compiler would divide anyway.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 row_of(u64 element) const { return inner <= 1 ? element : element / inner; }

  // How many samples of its series precede this element in memory.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 step_of(u64 element) const {
    const u64 row = row_of(element);
    return row < length ? row : row % length;
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 outer_of(u64 element) const { return row_of(element) / length; }

  // The element's place on the other frame axes, row-major: what a list of levels is indexed by.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 channel_of(u64 element) const {
    return (outer_of(element) % outer_per_frame * inner) + (element % inner);
  }
};

}  // namespace sluice
