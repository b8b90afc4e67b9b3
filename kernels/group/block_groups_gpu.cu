#include "sluice/kernels/device/atomics.hpp"
#include "sluice/kernels/group/block_steps.hpp"
#include "sluice/kernels/select/select_gpu.cuh"

namespace sluice {
namespace {

struct AtomicWords {
  __device__ static unsigned long long* as_atomic(void* word) { return static_cast<unsigned long long*>(word); }

  __device__ static u64 peek(const u64* word) { return sluice::peek(word); }
  __device__ static void lower(u64* word, u64 value) {
    if (peek(word) > value) lower_to(word, value);
  }
  __device__ static void raise(u64* word, u64 value) { raise_to(word, value); }
  __device__ static void add(u64* word, u64 amount) { tally(word, amount); }
  // Whichever thread overflows the low half carries, so the total is right once all have added.
  __device__ static void add(u128* word, u128 amount) {
    if (amount == 0) return;
    const auto low = static_cast<u64>(amount);
    const u64 carry = atomicAdd(as_atomic(word), low) + low < low ? 1 : 0;
    tally(reinterpret_cast<u64*>(word) + 1, static_cast<u64>(amount >> 64U) + carry);
  }
  __device__ static u32 exchange(u32* word, u32 value) { return atomicExch(word, value); }
  __device__ static u64 replace(u64* word, u64 expected, u64 value) {
    return atomicCAS(as_atomic(word), expected, value);
  }
  // Each store crosses the link on its own, so they are as wide as can be.
  __device__ static void copy(const void* from, std::byte* to, u64 bytes) {
    for (u64 at = 0; at < bytes; at += sizeof(uint4)) {
      uint4 vector;
      memcpy(&vector, static_cast<const std::byte*>(from) + at, sizeof vector);
      *reinterpret_cast<uint4*>(to + at) = vector;
    }
  }
};

// Only the device knows how many hits there are, so a fixed number of threads goes through them.
template <GroupStep Step>
__global__ void __launch_bounds__(kThreadsPerBlock) group_step_kernel(const __grid_constant__ BlockGrouping job) {
  const GroupSteps<AtomicWords> steps(job);
  for (u64 hit = thread_number(); hit < steps.count(); hit += u64{gridDim.x} * kThreadsPerBlock)
    steps.take<Step>(static_cast<u32>(hit));
  if (Step == GroupStep::write && thread_number() == 0) steps.end_page();
}

template <GroupStep... Steps>
void launch_group_steps(const Queue& queue, const BlockGrouping& job) {
  constexpr u64 kMostThreads = u64{1} << 18U;
  (launch(queue, std::min(job.scratch.capacity, kMostThreads), group_step_kernel<Steps>, job), ...);
}

}  // namespace

void group_block_on_gpu(const Queue& queue, const BlockGrouping& job) {
  using enum GroupStep;
  launch_group_steps<load, paint, link, gather, locate, weigh>(queue, job);
  // What lies beyond the hits changes only sums that nothing reads.
  sum_chunk_counts(queue, job.scratch.places, job.scratch.capacity);
  launch_group_steps<write>(queue, job);
}

}  // namespace sluice
