#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/device/host_memory.hpp"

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
  void copy(std::byte* to, const std::byte* from, u64 bytes) const override {
    constexpr u64 kPart = u64{4} << 20U;
    crew().for_each(ceil_div(bytes, kPart), [&](u64 part) {
      std::memcpy(to + (part * kPart), from + (part * kPart), std::min(kPart, bytes - (part * kPart)));
    });
  }
  void record(Event& event) override { static_cast<CpuEvent&>(event).time = Clock::now(); }
  void follow(const Event& /*event*/) override {}
  void finish() override {}
  [[nodiscard]] bool idle() const override { return true; }
};

struct CpuDevice final : Device {
  [[nodiscard]] std::string name() const override { return "CPU (" + simd_target() + ")"; }

  [[nodiscard]] bool is_gpu() const override { return false; }
  [[nodiscard]] u64 free_bytes() const override { return sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE); }

  Memory allocate(u64 bytes) override {
    return {allocate_host_pages(bytes), [](std::byte* data) { std::free(data); }};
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
std::vector<std::string> list_gpus() {
  return {};
}
bool gpu_driver_is_loaded() {
  return false;
}
#endif

}  // namespace sluice
