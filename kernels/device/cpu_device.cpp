#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/simd.hpp"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;

struct CpuEvent final : Event {
  Clock::time_point time;

  [[nodiscard]] bool reached() const override { return true; }
  [[nodiscard]] std::chrono::nanoseconds since(const Event& earlier) const override {
    return time - static_cast<const CpuEvent&>(earlier).time;
  }
};

struct CpuQueue final : Queue {
  void copy(std::byte* to, const std::byte* from, u64 bytes) override { std::memcpy(to, from, bytes); }
  void record(Event& event) override { static_cast<CpuEvent&>(event).time = Clock::now(); }
  void follow(const Event& /*event*/) override {}
  void finish() override {}
  [[nodiscard]] void* cuda_stream() const override { return nullptr; }
};

struct CpuDevice final : Device {
  [[nodiscard]] std::string name() const override { return "CPU (" + simd_target() + ")"; }

  [[nodiscard]] u64 free_bytes() const override {
    return static_cast<u64>(sysconf(_SC_PHYS_PAGES)) * static_cast<u64>(sysconf(_SC_PAGESIZE));
  }

  Memory allocate(u64 bytes) override {
    const u64 size = padded(std::max<u64>(bytes, 1));
    Memory memory(static_cast<std::byte*>(std::aligned_alloc(padded(1), size)),
                  [](std::byte* data) { std::free(data); });
    if (!memory) throw std::bad_alloc();
    std::memset(memory.get(), 0, size);  // also takes the page faults before the run
    return memory;
  }

  Memory allocate_shared(u64 bytes) override { return allocate(bytes); }
  std::unique_ptr<Queue> make_queue() override { return std::make_unique<CpuQueue>(); }
  std::unique_ptr<Event> make_event() override { return std::make_unique<CpuEvent>(); }
};

}  // namespace

std::shared_ptr<Device> open_cpu() {
  return std::make_shared<CpuDevice>();
}

#if !SLUICE_WITH_CUDA
GpuSearch open_gpu() {
  return {nullptr, "this program was built without CUDA"};
}
#endif

}  // namespace sluice
