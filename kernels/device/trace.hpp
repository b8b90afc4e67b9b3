// Names stretches of work in a profiler's timeline.
#pragma once

#include "sluice/kernels/device/device.hpp"

namespace sluice {

// An NVTX range on this thread, for Nsight's timelines. With no profiler attached it costs a few nanoseconds.
class TraceRange : Immovable {
 public:
#if SLUICE_WITH_CUDA
  explicit TraceRange(const char* name);
  ~TraceRange();
#else
  explicit TraceRange(const char* /*name*/) {}
#endif
};

}  // namespace sluice
