#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "sluice/kernels/device/host_memory.hpp"
#include "sluice/kernels/device/launch_graphs.cuh"

namespace sluice {
namespace {

bool is_done(cudaError_t query) {
  if (query != cudaErrorNotReady) check_cuda(query, "running a block");
  return query == cudaSuccess;
}

// The node whose memory is nearest the GPU, where the machine has several.
std::optional<u32> numa_node_of(const cudaDeviceProp& gpu) {
  return gpu.hostNumaId >= 0 ? std::optional<u32>(gpu.hostNumaId) : std::nullopt;
}

// Destructors ignore CUDA's status: after a failure every call repeats the error already reported.

// CUDA's events would double a small graph's time. So within one, a kernel writes the GPU's clock to a *stamp*, a word
// in host memory.
class GpuEvent final : public Event {
 public:
  explicit GpuEvent(std::shared_ptr<u64> stamp) : stamp_(std::move(stamp)) {
    check_cuda(cudaEventCreate(&event_), "creating an event");
  }
  ~GpuEvent() override { cudaEventDestroy(event_); }

  void record_on(cudaStream_t stream) {
    is_stamped_ = false;
    check_cuda(cudaEventRecord(event_, stream), "recording an event");
  }
  // Returns the word that a kernel must write.
  u64* expect_stamp() {
    is_stamped_ = true;
    std::atomic_ref(*stamp_).store(0, std::memory_order_relaxed);
    return stamp_.get();
  }
  [[nodiscard]] cudaEvent_t handle() const { return event_; }

  [[nodiscard]] bool reached() const override {
    return is_stamped_ ? std::atomic_ref(*stamp_).load(std::memory_order_acquire) != 0
                       : is_done(cudaEventQuery(event_));
  }

  [[nodiscard]] std::chrono::nanoseconds since(const Event& event) const override {
    const auto& earlier = static_cast<const GpuEvent&>(event);
    if (is_stamped_) return std::chrono::nanoseconds(saturating_sub(*stamp_, *earlier.stamp_));
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, earlier.event_, event_), "reading its clock");
    return std::chrono::nanoseconds(std::llround(milliseconds * 1e6));
  }

 private:
  cudaEvent_t event_ = nullptr;
  std::shared_ptr<u64> stamp_;
  bool is_stamped_ = false;
};

// Events with no work between them share a kernel.
struct Stamps {
  std::array<u64*, 3> words{};
  u64 count = 0;
};

__global__ void write_stamps(Stamps stamps) {
  const u64 now = device_nanoseconds();
  for (u64 index = 0; index < stamps.count; ++index) {
    // Whoever sees the last stamp must see all that came before it.
    if (index + 1 == stamps.count) __threadfence_system();
    *static_cast<volatile u64*>(stamps.words[index]) = now;
  }
}

class GpuQueue final : public CudaQueue {
 public:
  GpuQueue() { check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream"); }
  ~GpuQueue() override {
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
  }

  void copy(std::byte* to, const std::byte* from, u64 bytes) const override {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copying");
  }
  void record(Event& event) override {
    if (!lane_) return static_cast<GpuEvent&>(event).record_on(stream_);
    if (stamps_.count == stamps_.words.size()) add_stamps();
    stamps_.words[stamps_.count++] = static_cast<GpuEvent&>(event).expect_stamp();
  }
  void follow(const Event& event) override {
    check_cuda(cudaStreamWaitEvent(stream(), static_cast<const GpuEvent&>(event).handle()), "joining streams");
  }
  void finish() override { check_cuda(cudaStreamSynchronize(stream()), "running a block"); }
  [[nodiscard]] bool idle() const override { return is_done(cudaStreamQuery(stream())); }

  void gather(u64 lane) override { lane_ = lane; }
  void start_gathered() override {
    std::ignore = stream();
    lane_.reset();
  }
  [[nodiscard]] bool holds_back(const KernelCall& call) const override {
    if (!lane_ || call.runtime != &cudaGetLastError) return false;
    add_stamps();
    graphs_.add(call);
    return true;
  }

  [[nodiscard]] void* cuda_stream() const override { return stream(); }
  [[nodiscard]] bool on_gpu() const override { return true; }

 private:
  // The stream, with all that was held back on it.
  cudaStream_t stream() const {
    if (lane_) {
      add_stamps();
      graphs_.start(*lane_, stream_);
    }
    return stream_;
  }

  void add_stamps() const {
    if (stamps_.count == 0) return;
    const Stamps stamps = std::exchange(stamps_, {});
    launch_shaped(*this, {1, 1}, write_stamps, stamps);
  }

  cudaStream_t stream_ = nullptr;
  std::optional<u64> lane_;  // while it gathers
  mutable Stamps stamps_;
  mutable LaunchGraphs graphs_;
};

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(const cudaDeviceProp& gpu)
      : name_(gpu.name),
        numa_node_(numa_node_of(gpu)),
        can_lock_any_memory_(gpu.hostRegisterSupported != 0 && gpu.canUseHostPointerForRegisteredMem != 0) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] bool is_gpu() const override { return true; }

  [[nodiscard]] u64 free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "reporting its memory");
    return free;
  }

  Memory allocate(u64 bytes) override {
    void* data = nullptr;
    check_cuda(cudaMalloc(&data, bytes + kVectorSlack), "allocating memory");
    Memory memory(static_cast<std::byte*>(data), [](std::byte* owned) { cudaFree(owned); });
    check_cuda(cudaMemset(data, 0, bytes + kVectorSlack), "clearing memory");
    check_cuda(cudaStreamSynchronize(nullptr), "clearing memory");  // our queues do not wait for that stream
    return memory;
  }

  Memory allocate_shared(u64 bytes) override {
    if (!can_lock_any_memory_) {
      void* data = nullptr;
      check_cuda(cudaHostAlloc(&data, bytes + kVectorSlack, cudaHostAllocMapped), "page-locking memory");
      return {static_cast<std::byte*>(std::memset(data, 0, bytes + kVectorSlack)),
              [](std::byte* owned) { cudaFreeHost(owned); }};
    }
    Memory pages(allocate_host_pages(bytes, numa_node_), [](std::byte* owned) { std::free(owned); });
    check_cuda(cudaHostRegister(pages.get(), host_pages_size(bytes), cudaHostRegisterMapped), "page-locking memory");
    return {pages.release(), [](std::byte* owned) {
              cudaHostUnregister(owned);
              std::free(owned);
            }};
  }

  Memory share(std::span<std::byte> memory) override {
    const bool is_locked =
        can_lock_any_memory_ && cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterMapped) == cudaSuccess;
    std::ignore = cudaGetLastError();  // or a later call would report it
    return {is_locked ? memory.data() : nullptr, [](std::byte* locked) { cudaHostUnregister(locked); }};
  }

  std::unique_ptr<Queue> make_queue() override { return std::make_unique<GpuQueue>(); }

  // Page-locking is slow, so stamps are cut from a page at a time.
  std::unique_ptr<Event> make_event() override {
    const std::scoped_lock lock(stamp_mutex_);
    const u64 index = stamps_made_++ % kStampsInPage;
    if (index == 0) stamp_page_ = allocate_shared(kStampsInPage * sizeof(u64));
    return std::make_unique<GpuEvent>(
        std::shared_ptr<u64>(stamp_page_, reinterpret_cast<u64*>(stamp_page_.get()) + index));
  }

 private:
  static constexpr u64 kStampsInPage = 500;

  std::string name_;
  std::optional<u32> numa_node_;
  bool can_lock_any_memory_;
  std::mutex stamp_mutex_;
  std::shared_ptr<std::byte> stamp_page_;
  u64 stamps_made_ = 0;
};

__global__ void do_nothing() {}

}  // namespace

bool gpu_driver_is_loaded() {
  // Asking CUDA would start the driver. The second path is that of Windows' Linux subsystem.
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

std::vector<std::string> list_gpus() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return {};
  std::vector<std::string> identities(count);
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp properties{};
    if (cudaGetDeviceProperties(&properties, index) != cudaSuccess) return {};
    for (const char byte : properties.uuid.bytes)
      identities[index] += std::to_string(static_cast<std::uint8_t>(byte)) + '.';
  }
  return identities;
}

GpuSearch open_gpu() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) return {nullptr, "no NVIDIA driver is loaded"};
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, 0); status != cudaSuccess) {
    return {nullptr, cudaGetErrorString(status)};
  }
  // Fails if the GPU is taken, or if this build holds no code for it.
  cudaFuncAttributes attributes{};
  if (const cudaError_t status = cudaFuncGetAttributes(&attributes, do_nothing); status != cudaSuccess) {
    return {nullptr, std::string(properties.name) + ": " + cudaGetErrorString(status)};
  }
  return {std::make_shared<GpuDevice>(properties), ""};
}

}  // namespace sluice
