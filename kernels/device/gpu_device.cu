#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <cstring>

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/device/host_memory.hpp"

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

class GpuEvent final : public Event {
 public:
  GpuEvent() { check_cuda(cudaEventCreate(&event_), "creating an event"); }
  ~GpuEvent() override { cudaEventDestroy(event_); }

  static cudaEvent_t handle(const Event& event) { return static_cast<const GpuEvent&>(event).event_; }

  [[nodiscard]] bool reached() const override { return is_done(cudaEventQuery(event_)); }

  [[nodiscard]] std::chrono::nanoseconds since(const Event& earlier) const override {
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, handle(earlier), event_), "reading its clock");
    return std::chrono::nanoseconds(std::llround(milliseconds * 1e6));
  }

 private:
  cudaEvent_t event_ = nullptr;
};

class GpuReplay final : public CapturedGraph {
 public:
  GpuReplay(cudaGraph_t graph, cudaStream_t stream) : stream_(stream) {
    const cudaError_t status = cudaGraphInstantiate(&executable_, graph);
    cudaGraphDestroy(graph);
    check_cuda(status, "preparing a graph");
    check_cuda(cudaGraphUpload(executable_, stream), "preparing a graph");
  }
  ~GpuReplay() override { cudaGraphExecDestroy(executable_); }

  void start() override { check_cuda(cudaGraphLaunch(executable_, stream_), "starting a graph"); }

 private:
  cudaGraphExec_t executable_ = nullptr;
  cudaStream_t stream_;
};

class GpuQueue final : public Queue {
 public:
  GpuQueue() { check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream"); }
  ~GpuQueue() override {
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
  }

  void copy(std::byte* to, const std::byte* from, u64 bytes) const override {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
  }
  void record(Event& event) override {
    check_cuda(cudaEventRecord(GpuEvent::handle(event), stream_), "recording an event");
  }
  void follow(const Event& event) override {
    check_cuda(cudaStreamWaitEvent(stream_, GpuEvent::handle(event)), "joining streams");
  }
  void finish() override { check_cuda(cudaStreamSynchronize(stream_), "running a block"); }
  [[nodiscard]] bool idle() const override { return is_done(cudaStreamQuery(stream_)); }

  std::unique_ptr<CapturedGraph> capture(const std::function<void()>& enqueue) override {
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), "recording a graph");
    try {
      enqueue();
    } catch (...) {
      if (cudaStreamEndCapture(stream_, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    check_cuda(cudaStreamEndCapture(stream_, &graph), "recording a graph");
    return std::make_unique<GpuReplay>(graph, stream_);
  }

  [[nodiscard]] void* cuda_stream() const override { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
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

  std::unique_ptr<Queue> make_queue() override { return std::make_unique<GpuQueue>(); }
  std::unique_ptr<Event> make_event() override { return std::make_unique<GpuEvent>(); }

 private:
  std::string name_;
  std::optional<u32> numa_node_;
  bool can_lock_any_memory_;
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
