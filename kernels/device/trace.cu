#include <nvtx3/nvToolsExt.h>

#include "sluice/kernels/device/trace.hpp"

namespace sluice {

TraceRange::TraceRange(const char* name) {
  nvtxRangePushA(name);
}

TraceRange::~TraceRange() {
  nvtxRangePop();
}

}  // namespace sluice
