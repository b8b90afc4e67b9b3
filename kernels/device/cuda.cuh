// What CUDA sources share: error checks, launches and warp helpers.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <span>
#include <stdexcept>
#include <string>

#include "sluice/kernels/device/device.hpp"

namespace sluice {

inline constexpr u32 kWarpSize = 32;
inline constexpr u32 kWholeWarp = 0xffffffffU;
inline constexpr u32 kThreadsPerBlock = 256;

inline void check_cuda(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("the GPU failed while ") + doing + ": " + cudaGetErrorString(status));
  }
}

inline cudaStream_t stream_of(const Queue& queue) {
  return static_cast<cudaStream_t>(queue.cuda_stream());
}

__device__ inline u64 thread_number() {
  return (u64{blockIdx.x} * kThreadsPerBlock) + threadIdx.x;
}

__device__ inline u64 device_nanoseconds() {
  u64 nanoseconds = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

// After this, and a barrier, the block sees all that the host wrote before this word: nothing stale from a cache.
__device__ inline u64 acquire_from_host(const u64* word) {
  u64 value = 0;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  return value;
}

struct LaunchShape {
  u64 blocks;
  u32 threads;
  u64 shared_bytes = 0;

  bool operator==(const LaunchShape&) const = default;
};

struct KernelCall {
  const void* kernel;
  LaunchShape shape;
  std::span<const std::span<const std::byte>> arguments;
  // Each plug-in links a copy of CUDA's runtime, and only that copy knows its kernels.
  decltype(&cudaGetLastError) runtime = &cudaGetLastError;
};

class CudaQueue : public Queue {
 public:
  // Returns false if the caller must start the kernel itself.
  [[nodiscard]] virtual bool holds_back(const KernelCall& call) const = 0;
};

template <class... Parameters>
void launch_shaped(const Queue& queue, const LaunchShape& shape, void (*kernel)(Parameters...),
                   std::type_identity_t<Parameters>... arguments) {
  if (shape.blocks == 0) return;
  if (shape.blocks > INT32_MAX) throw std::runtime_error("a block is too large for one GPU launch; lower run.block");
  const std::array<std::span<const std::byte>, sizeof...(Parameters)> bytes{std::as_bytes(std::span(&arguments, 1))...};
  if (static_cast<const CudaQueue&>(queue).holds_back({reinterpret_cast<const void*>(kernel), shape, bytes})) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<u32>(shape.blocks));
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = stream_of(queue);
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "starting a kernel");
}

// Starts at least `threads` threads, in whole blocks.
template <class... Parameters>
void launch(const Queue& queue, u64 threads, void (*kernel)(Parameters...),
            std::type_identity_t<Parameters>... arguments) {
  launch_shaped(queue, {ceil_div(threads, kThreadsPerBlock), kThreadsPerBlock}, kernel, arguments...);
}

}  // namespace sluice
