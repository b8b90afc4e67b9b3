// A sample with its place, and the order in which detectors rank them.
#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

struct LocatedSample {
  u64 key;
  u64 element;
};

// The one tie rule: the larger wins, and of equals the first.
SLUICE_HOST_DEVICE inline bool outranks(const LocatedSample& a, const LocatedSample& b) {
  return a.key != b.key ? a.key > b.key : a.element < b.element;
}

}  // namespace sluice
