#include "sluice/kernels/device/tile.cuh"
#include "sluice/kernels/elementwise/elementwise.hpp"

namespace sluice {
namespace {

// A block of a large pass takes several rounds of vectors, so that fewer warps add to the tally.
constexpr u32 kElementwiseRounds = 4;
constexpr u64 kElementwiseLargePass = u64{1} << 23U;

// The last block takes the `head`: the few samples before the output's first aligned vector.
template <class Value>
__global__ void __launch_bounds__(kThreadsPerBlock)
    elementwise_kernel(ElementwisePass pass, u32 head, u32 block_samples) {
  const bool takes_head = blockIdx.x == gridDim.x - 1;
  const u64 first = takes_head ? 0 : head + (u64{blockIdx.x} * block_samples);
  const u32 count = takes_head ? head : static_cast<u32>(min(pass.count - first, u64{block_samples}));
  u32 clamped = 0;
  for_each_vector<Value>(pass.from, {first, count}, [&](u32 /*row*/, u32 column, auto values) {
    pass.step.apply(values, first + column);
    clamped += pass.to.store(values, first + column, min(count - column, kVectorLanes<Value>));
  });
  tally_warp(pass.to.clamped, clamped);
}

}  // namespace

void run_elementwise_on_gpu(const Queue& queue, const ElementwisePass& pass) {
  visit_value_type(pass.step.type, [&]<class Value>(Value) {
    const u32 rounds = pass.count >= kElementwiseLargePass ? kElementwiseRounds : 1;
    const u32 block_samples = kThreadsPerBlock * kVectorLanes<Value> * rounds;
    const u64 head = std::min(-reinterpret_cast<std::uintptr_t>(pass.to.data) % 32 / pass.to.bytes, pass.count);
    launch_shaped(queue, {ceil_div(pass.count - head, block_samples) + 1, kThreadsPerBlock}, elementwise_kernel<Value>,
                  pass, static_cast<u32>(head), block_samples);
  });
}

}  // namespace sluice
