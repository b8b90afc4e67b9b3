// One pass for a chain of element-wise stages: the reader has the steps of all but the last.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/device/tile.hpp"

namespace sluice {

struct ElementwisePass {
  SampleReader from;
  SampleStep step;  // even if it does nothing, its type is what the samples are read as
  SampleWriter to;
  u64 count = 0;
};

void run_elementwise(const Queue& queue, const ElementwisePass& pass);
void run_elementwise_on_gpu(const Queue& queue, const ElementwisePass& pass);

}  // namespace sluice
