// The one rule for when damage to a file fails a run.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A search of the lesser part of a file must not pass for a search of it.
struct DamageTally {
  u64 bytes = 0;     // that gave no frames, and should have
  u64 of_bytes = 0;  // that were gone through

  // Throws an InputError.
  void fail_if_most() const;
};

}  // namespace sluice
