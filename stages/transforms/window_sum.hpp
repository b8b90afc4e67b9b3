// Lets a detector fuse with the window sum before it.
#pragma once

#include "sluice/kernels/window_sum/window_sum.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

// What a detector needs of window_sum in order to absorb it.
class SummingTransform : public Transform {
 public:
  [[nodiscard]] virtual const WindowSum& sum() const = 0;
};

}  // namespace sluice
