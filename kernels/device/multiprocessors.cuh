// How many multiprocessors a kernel's blocks are spread over.
#pragma once

#include "sluice/kernels/device/cuda.cuh"

namespace sluice {

inline u64 multiprocessors() {
  static const int count = [] {
    int number = 0;
    check_cuda(cudaDeviceGetAttribute(&number, cudaDevAttrMultiProcessorCount, 0), "describing itself");
    return number;
  }();
  return static_cast<u64>(count);
}

}  // namespace sluice
