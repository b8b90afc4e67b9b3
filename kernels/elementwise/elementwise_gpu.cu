#include "sluice/kernels/device/tile.cuh"
#include "sluice/kernels/elementwise/elementwise.hpp"

namespace sluice {
namespace {

// A block of a large pass takes several rounds of vectors, so that fewer warps add to the tally.
constexpr u32 kElementwiseRounds = 4;
constexpr u64 kElementwiseLargePass = u64{1} << 23U;

template <class Value>
__global__ void __launch_bounds__(kThreadsPerBlock) elementwise_kernel(ElementwisePass pass, u32 block_samples) {
  const u64 first = u64{blockIdx.x} * block_samples;
  const auto count = static_cast<u32>(min(pass.count - first, u64{block_samples}));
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
    launch_shaped(queue, {ceil_div(pass.count, block_samples), kThreadsPerBlock}, elementwise_kernel<Value>, pass,
                  block_samples);
  });
}

}  // namespace sluice
