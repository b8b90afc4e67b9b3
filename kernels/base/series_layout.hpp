// Finds the series that run along one axis of an array.
#pragma once

#include "sluice/kernels/base/divisor.hpp"

namespace sluice {

// An array seen as many series along one of its axes: [outer][length][inner].
class SeriesLayout {
 public:
  // `first_position` is that of the first sample in memory; along time, its frame number.
  explicit SeriesLayout(u64 length = 1, u64 inner = 1, u64 outer_per_frame = 1, u64 first_position = 0)
      : length_(length), inner_(inner), outer_per_frame_(outer_per_frame), first_position_(first_position) {}

  [[nodiscard]] SLUICE_HOST_DEVICE u64 length() const { return length_.value(); }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 inner() const { return inner_.value(); }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 channels() const { return outer_per_frame_.value() * inner(); }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 first_position() const { return first_position_; }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 row_of(u64 element) const {
    return inner() == 1 ? element : inner_.quotient(element);
  }

  // How many samples of its series precede this element in memory.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 step_of(u64 element) const {
    const u64 row = row_of(element);
    return row < length() ? row : length_.remainder(row);
  }

  // The element's place on the other frame axes, row-major: what a list of levels is indexed by.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 channel_of(u64 element) const {
    const u64 row = row_of(element);
    const u64 outer = outer_per_frame_.value() == 1 ? 0 : outer_per_frame_.remainder(length_.quotient(row));
    return (outer * inner()) + element - (row * inner());
  }

 private:
  WideDivisor length_;
  WideDivisor inner_;
  WideDivisor outer_per_frame_;
  u64 first_position_;
};

}  // namespace sluice
