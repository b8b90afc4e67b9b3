#include <algorithm>
#include <atomic>

#include "sluice/kernels/baseline/baseline.hpp"
#include "sluice/kernels/device/cuda.cuh"

namespace sluice::baseline {
namespace {

__global__ void sum_every_window(const Tower* event, u32* sums) {
  const auto at = static_cast<u32>(thread_number());
  if (at >= kSums) return;
  u32 sum = 0;
  for (u32 term = 0; term < kWindow * kWindow; ++term) {
    sum += event[(((at / kColumns) + (term / kWindow)) * kColumns) + ((at + (term % kWindow)) % kColumns)];
  }
  sums[at] = sum;
}

class PlainHybrid final : public EventMaximum {
 public:
  explicit PlainHybrid(Device& gpu)
      : event_(gpu.allocate(kTowers * sizeof(Tower))),
        sums_(gpu.allocate(kSums * sizeof(u32))),
        host_sums_(gpu.allocate_shared(kSums * sizeof(u32))),
        queue_(gpu.make_queue()) {}

  u32 of(const Tower* event) override {
    queue_->copy(event_.get(), reinterpret_cast<const std::byte*>(event), kTowers * sizeof(Tower));
    launch(*queue_, kSums, sum_every_window, reinterpret_cast<const Tower*>(event_.get()),
           reinterpret_cast<u32*>(sums_.get()));
    queue_->copy(host_sums_.get(), sums_.get(), kSums * sizeof(u32));
    queue_->finish();
    u32 greatest = 0;
    for (u32 at = 0; at < kSums; ++at)
      greatest = std::max(greatest, reinterpret_cast<const u32*>(host_sums_.get())[at]);
    return greatest;
  }

 private:
  Memory event_;
  Memory sums_;
  Memory host_sums_;
  std::unique_ptr<Queue> queue_;
};

struct Desk {
  u64 address;  // of the event to answer; each must differ from the one before
  alignas(64) u32 answer;
};

constexpr u64 kLeave = 1;
constexpr u32 kNoAnswer = UINT32_MAX;
constexpr u32 kResidentThreads = 1024;
constexpr u32 kVectors = kTowers * sizeof(Tower) / sizeof(uint4);

__global__ __launch_bounds__(kResidentThreads) void answer_events(Desk* desk) {
  __shared__ uint4 event[kVectors];
  __shared__ u32 strips[kSums];
  __shared__ u32 greatest;
  __shared__ u64 address;
  for (u64 answered = 0;;) {
    if (threadIdx.x == 0) {
      while ((address = acquire_from_host(&desk->address)) == answered) {
      }
      greatest = 0;
    }
    __syncthreads();
    answered = address;
    if (answered == kLeave) return;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (threadIdx.x < kVectors) event[threadIdx.x] = reinterpret_cast<const uint4*>(answered)[threadIdx.x];
    __syncthreads();
    for (u32 at = threadIdx.x; at < kSums; at += kResidentThreads) {
      u32 sum = 0;
      for (u32 row = 0; row < kWindow; ++row) sum += reinterpret_cast<const Tower*>(event)[at + (row * kColumns)];
      strips[at] = sum;
    }
    __syncthreads();
    u32 own = 0;
    for (u32 at = threadIdx.x; at < kSums; at += kResidentThreads) {
      u32 sum = 0;
      for (u32 term = 0; term < kWindow; ++term) sum += strips[at - (at % kColumns) + ((at + term) % kColumns)];
      own = max(own, sum);
    }
    for (int partner = kWarpSize / 2; partner > 0; partner /= 2)
      own = max(own, __shfl_xor_sync(kWholeWarp, own, partner));
    if (threadIdx.x % kWarpSize == 0) atomicMax(&greatest, own);
    __syncthreads();
    if (threadIdx.x == 0) static_cast<volatile u32&>(desk->answer) = greatest;
  }
}

class BareResident final : public EventMaximum {
 public:
  explicit BareResident(Device& gpu) : memory_(gpu.allocate_shared(sizeof(Desk))), queue_(gpu.make_queue()) {
    launch_shaped(*queue_, {1, kResidentThreads}, answer_events, &desk());
  }
  ~BareResident() override { std::atomic_ref(desk().address) = kLeave; }

  u32 of(const Tower* event) override {
    constexpr u32 kPollsBetweenChecks = 1U << 24U;
    const std::atomic_ref answer(desk().answer);
    answer.store(kNoAnswer, std::memory_order_relaxed);
    std::atomic_ref(desk().address).store(reinterpret_cast<u64>(event), std::memory_order_release);
    for (u32 polls = 1; answer == kNoAnswer; ++polls) {
      if (polls % kPollsBetweenChecks == 0 && queue_->idle()) throw std::runtime_error("the resident kernel has gone");
    }
    return answer;
  }

 private:
  Desk& desk() { return *reinterpret_cast<Desk*>(memory_.get()); }

  Memory memory_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace

std::unique_ptr<EventMaximum> plain_hybrid(Device& gpu) {
  return std::make_unique<PlainHybrid>(gpu);
}

std::unique_ptr<EventMaximum> bare_resident(Device& gpu) {
  return std::make_unique<BareResident>(gpu);
}

}  // namespace sluice::baseline
