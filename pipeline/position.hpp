// Names a source frame uniquely, even across a sender's restarts.
#pragma once

#include <compare>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A source frame. Numbers begin again when a sender restarts.
struct Position {
  u64 restarts = 0;
  u64 frame = 0;

  auto operator<=>(const Position&) const = default;
};

}  // namespace sluice
