// A rank's host and cores, and the one GPU that it takes there.
#pragma once

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <iterator>
#include <sstream>
#include <string>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/system/descriptor.hpp"
#include "sluice/pipeline/text/lists.hpp"

namespace sluice::farm {

// The value of CUDA_VISIBLE_DEVICES that leaves only one of the GPUs that its present value, if any, shows.
inline std::string only_gpu(u64 index, const char* visible) {
  return visible != nullptr ? split_text(visible, ",").at(index) : std::to_string(index);
}

inline u64 rank_on_host() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}) {
    if (const char* value = std::getenv(name)) return std::strtoull(value, nullptr, 10);
  }
  return 0;
}

// CUDA reads its environment once, so another process has to do the counting.
inline std::vector<std::string> list_gpus_elsewhere() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return {};
  const pid_t child = fork();
  if (child == 0) {
    for (const std::string& gpu : list_gpus()) std::ignore = write(ends[1], (gpu + "\n").data(), gpu.size() + 1);
    _exit(0);
  }
  close(ends[1]);
  const std::string text = Descriptor(ends[0]).read_to_end();
  if (child > 0) waitpid(child, nullptr, 0);
  std::istringstream lines(text);
  return {std::istream_iterator<std::string>(lines), {}};
}

// Hides from CUDA all of this host's GPUs but the one that is this rank's turn. Returns its identity, if there is one.
// Call it before any other thread, CUDA or MPI starts.
inline std::string take_local_gpu() {
  if (!gpu_driver_is_loaded()) return "";
  const std::vector<std::string> gpus = list_gpus_elsewhere();
  if (gpus.empty()) return "";
  const u64 index = rank_on_host() % gpus.size();
  setenv("CUDA_VISIBLE_DEVICES", only_gpu(index, std::getenv("CUDA_VISIBLE_DEVICES")).c_str(), 1);
  return gpus[index];
}

inline std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// The cores that this rank may run on, as text to compare with that of other ranks.
inline std::string core_mask() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return {reinterpret_cast<const char*>(&cores), sizeof cores};
}

}  // namespace sluice::farm
