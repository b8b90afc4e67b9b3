// The interface of formats such as PSRFITS, whose samples come with a scale and an offset for each row.
#pragma once

#include "sluice/kernels/widen/row_scales.hpp"

namespace sluice {

// A FrameReader is also one of these if its stream has `scaled_row_frames`. No read() then spans two rows.
class ScaledReader {
 public:
  // The scales of the frames that the latest read() gave.
  [[nodiscard]] virtual const RowScales& latest_scales() const = 0;

 protected:
  ~ScaledReader() = default;
};

}  // namespace sluice
