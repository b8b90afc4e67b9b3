#include <algorithm>
#include <cmath>
#include <cstring>

#include "sluice/kernels/device/cuda.cuh"

namespace sluice {
namespace {

// Destructors ignore CUDA's status: after a failure every call repeats the error already reported.

class GpuEvent final : public Event {
 public:
  GpuEvent() { check_cuda(cudaEventCreate(&event_), "creating an event"); }
  ~GpuEvent() override { cudaEventDestroy(event_); }

  static cudaEvent_t handle(const Event& event) { return static_cast<const GpuEvent&>(event).event_; }

  [[nodiscard]] bool reached() const override {
    const cudaError_t status = cudaEventQuery(event_);
    if (status == cudaErrorNotReady) return false;
    check_cuda(status, "running a block");
    return true;
  }

  [[nodiscard]] std::chrono::nanoseconds since(const Event& earlier) const override {
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, handle(earlier), event_), "reading its clock");
    return std::chrono::nanoseconds(std::llround(milliseconds * 1e6));
  }

 private:
  cudaEvent_t event_ = nullptr;
};

class GpuQueue final : public Queue {
 public:
  GpuQueue() { check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream"); }
  ~GpuQueue() override {
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
  }

  void copy(std::byte* to, const std::byte* from, u64 bytes) override {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
  }
  void record(Event& event) override {
    check_cuda(cudaEventRecord(GpuEvent::handle(event), stream_), "recording an event");
  }
  void follow(const Event& event) override {
    check_cuda(cudaStreamWaitEvent(stream_, GpuEvent::handle(event)), "joining streams");
  }
  void finish() override { check_cuda(cudaStreamSynchronize(stream_), "running a block"); }
  [[nodiscard]] void* cuda_stream() const override { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(std::string name) : name_(std::move(name)) {}

  [[nodiscard]] std::string name() const override { return name_; }

  [[nodiscard]] u64 free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "reporting its memory");
    return free;
  }

  Memory allocate(u64 bytes) override {
    void* data = nullptr;
    check_cuda(cudaMalloc(&data, std::max<u64>(bytes, 1)), "allocating memory");
    Memory memory(static_cast<std::byte*>(data), [](std::byte* owned) { cudaFree(owned); });
    check_cuda(cudaMemset(data, 0, bytes), "clearing memory");
    check_cuda(cudaStreamSynchronize(nullptr), "clearing memory");  // our queues do not wait for that stream
    return memory;
  }

  Memory allocate_shared(u64 bytes) override {
    void* data = nullptr;
    check_cuda(cudaHostAlloc(&data, std::max<u64>(bytes, 1), cudaHostAllocMapped), "page-locking memory");
    std::memset(data, 0, bytes);
    return {static_cast<std::byte*>(data), [](std::byte* owned) { cudaFreeHost(owned); }};
  }

  std::unique_ptr<Queue> make_queue() override { return std::make_unique<GpuQueue>(); }
  std::unique_ptr<Event> make_event() override { return std::make_unique<GpuEvent>(); }

 private:
  std::string name_;
};

__global__ void do_nothing() {}

}  // namespace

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
  return {std::make_shared<GpuDevice>(properties.name), ""};
}

}  // namespace sluice
