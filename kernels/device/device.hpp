// Memory, queues and events without CUDA's headers. The CPU implements them too, so one executor serves both.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sluice/kernels/device/crew.hpp"

namespace sluice {

using Memory = std::unique_ptr<std::byte, void (*)(std::byte*)>;

inline Memory no_memory() {
  return {nullptr, nullptr};
}

// A point in a queue's work. It belongs with the queues of the device that made it.
class Event : Immovable {
 public:
  virtual ~Event() = default;
  [[nodiscard]] virtual bool reached() const = 0;
  // By the device's clock. Both must have been reached.
  [[nodiscard]] virtual std::chrono::nanoseconds since(const Event& earlier) const = 0;
};

// Runs work in the order given. A GPU's queue returns at once; the CPU's does the work first.
class Queue : Immovable {
 public:
  virtual ~Queue() = default;
  virtual void copy(std::byte* to, const std::byte* from, u64 bytes) const = 0;
  virtual void record(Event& event) = 0;
  // Later work on this queue waits for the event; the caller does not.
  virtual void follow(const Event& event) = 0;
  virtual void finish() = 0;
  // Whether all its work is done. Like finish(), it throws if any failed.
  [[nodiscard]] virtual bool idle() const = 0;
  // Between these two calls a GPU's queue holds kernels and events back, to start them as one CUDA graph, which is much
  // quicker for a small block. Any other use of the queue first starts what it holds.
  virtual void gather(u64 /*lane*/) {}
  virtual void start_gathered() {}
  // The cudaStream_t, or null if kernels on this queue run on the CPU.
  [[nodiscard]] virtual void* cuda_stream() const { return nullptr; }
  [[nodiscard]] virtual bool on_gpu() const { return false; }

  // The threads that kernels on the CPU may use. A GPU's queue has only the caller's.
  [[nodiscard]] Crew& crew() const { return *crew_; }
  void use(Crew& crew) { crew_ = &crew; }

 private:
  Crew* crew_ = &lone_thread();
};

// All memory comes zeroed.
class Device : Immovable {
 public:
  virtual ~Device() = default;
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual bool is_gpu() const = 0;
  [[nodiscard]] virtual u64 free_bytes() const = 0;
  virtual Memory allocate(u64 bytes) = 0;
  // Host memory that this device's kernels can reach too: page-locked, for a GPU.
  virtual Memory allocate_shared(u64 bytes) = 0;
  // Makes host memory that others own as good as allocate_shared()'s, while the result lasts. Null if it cannot.
  virtual Memory share(std::span<std::byte> memory) {
    return {memory.data(), [](std::byte* /*lent*/) {}};
  }
  virtual std::unique_ptr<Queue> make_queue() = 0;
  virtual std::unique_ptr<Event> make_event() = 0;
};

std::shared_ptr<Device> open_cpu();

struct GpuSearch {
  std::shared_ptr<Device> device;
  std::string why_none;
};

// The first GPU that CUDA_VISIBLE_DEVICES allows.
GpuSearch open_gpu();
// An identity for each that it allows, in CUDA's order. It starts the driver, but no GPU.
std::vector<std::string> list_gpus();
// A quick look that starts nothing. If it is false, open_gpu() is quick too, and finds none.
bool gpu_driver_is_loaded();

}  // namespace sluice
