// Starts several kernels in one call. A launch costs the CPU about 3 us, and a kernel in a CUDA graph under 1.
#pragma once

#include <map>
#include <utility>

#include "sluice/kernels/device/cuda.cuh"

namespace sluice {

// Gathers launches, and keeps a graph for each series of kernels that it has met. When a series comes again, only the
// arguments that differ are sent.
class LaunchGraphs : Immovable {
 public:
  ~LaunchGraphs() {
    for (const auto& [series, graph] : graphs_) {
      if (graph.executable != nullptr) cudaGraphExecDestroy(graph.executable);
      if (graph.definition != nullptr) cudaGraphDestroy(graph.definition);
    }
  }

  void add(const KernelCall& call) {
    if (count_ == launches_.size()) launches_.emplace_back();
    Launch& launch = launches_[count_++];
    launch.kernel = call.kernel;
    launch.shape = call.shape;
    launch.bytes.clear();
    launch.offsets.clear();
    for (const std::span<const std::byte> argument : call.arguments) {
      launch.offsets.push_back(launch.bytes.size());
      launch.bytes.insert(launch.bytes.end(), argument.begin(), argument.end());
    }
  }

  // Starts what it has gathered. Each lane has graphs of its own, since its buffers are the same every time.
  void start(u64 lane, cudaStream_t stream) {
    const std::span<Launch> launches(launches_.data(), std::exchange(count_, 0));
    Graph* graph = launches.size() > 1 ? find_graph(lane, launches) : nullptr;
    if (graph == nullptr) {
      for (Launch& launch : launches) {
        const cudaKernelNodeParams node = node_of(launch);
        check_cuda(
            cudaLaunchKernel(node.func, node.gridDim, node.blockDim, node.kernelParams, node.sharedMemBytes, stream),
            "starting a kernel");
      }
      return;
    }
    graph->executable == nullptr ? build(*graph, launches) : update(*graph, launches);
    check_cuda(cudaGraphLaunch(graph->executable, stream), "starting a graph");
  }

 private:
  // Building one takes 0.1 ms or more, so a pipeline whose series never repeat must not go on trying.
  static constexpr size_t kMostGraphs = 64;

  struct Launch {
    const void* kernel = nullptr;
    LaunchShape shape{};
    std::vector<std::byte> bytes;  // of all arguments
    std::vector<size_t> offsets;

    bool operator==(const Launch&) const = default;
  };

  struct Graph {
    cudaGraph_t definition = nullptr;  // which owns the nodes
    cudaGraphExec_t executable = nullptr;
    std::vector<cudaGraphNode_t> nodes;
    std::vector<Launch> launches;  // as the nodes stand
  };

  Graph* find_graph(u64 lane, std::span<const Launch> launches) {
    series_.assign(1, lane);
    for (const Launch& launch : launches) series_.push_back(reinterpret_cast<std::uintptr_t>(launch.kernel));
    return graphs_.size() < kMostGraphs || graphs_.contains(series_) ? &graphs_[series_] : nullptr;
  }

  // It holds until the next call.
  cudaKernelNodeParams node_of(Launch& launch) {
    arguments_.clear();
    for (const size_t offset : launch.offsets) arguments_.push_back(launch.bytes.data() + offset);
    return {.func = const_cast<void*>(launch.kernel),
            .gridDim = dim3(static_cast<u32>(launch.shape.blocks)),
            .blockDim = dim3(launch.shape.threads),
            .sharedMemBytes = static_cast<u32>(launch.shape.shared_bytes),
            .kernelParams = arguments_.data(),
            .extra = nullptr};
  }

  void build(Graph& graph, std::span<Launch> launches) {
    check_cuda(cudaGraphCreate(&graph.definition, 0), "building a graph");
    for (Launch& launch : launches) {
      const cudaKernelNodeParams node = node_of(launch);
      const cudaGraphNode_t* previous = graph.nodes.empty() ? nullptr : &graph.nodes.back();
      cudaGraphNode_t added = nullptr;
      check_cuda(cudaGraphAddKernelNode(&added, graph.definition, previous, previous != nullptr ? 1 : 0, &node),
                 "building a graph");
      graph.nodes.push_back(added);
    }
    check_cuda(cudaGraphInstantiate(&graph.executable, graph.definition), "building a graph");
    graph.launches.assign(launches.begin(), launches.end());
  }

  void update(Graph& graph, std::span<Launch> launches) {
    for (size_t index = 0; index < launches.size(); ++index) {
      if (launches[index] == graph.launches[index]) continue;
      const cudaKernelNodeParams node = node_of(launches[index]);
      check_cuda(cudaGraphExecKernelNodeSetParams(graph.executable, graph.nodes[index], &node), "updating a graph");
      graph.launches[index] = launches[index];
    }
  }

  // These keep their memory, so that a series that has come before allocates nothing.
  std::vector<Launch> launches_;
  size_t count_ = 0;
  std::vector<u64> series_;  // a lane, then the addresses of kernels
  std::vector<void*> arguments_;
  std::map<std::vector<u64>, Graph> graphs_;
};

}  // namespace sluice
