// A rank's host and cores, and the one GPU that it takes there.
#pragma once

#include <sstream>
#include <string>

#include "sluice/kernels/portable.hpp"

namespace sluice::farm {

// The value of CUDA_VISIBLE_DEVICES that leaves only one of the GPUs that its present value, if any, shows.
inline std::string only_gpu(u64 index, const char* visible) {
  std::string entry = std::to_string(index);
  std::istringstream entries(visible != nullptr ? visible : "");
  for (u64 place = 0; visible != nullptr && place <= index; ++place) std::getline(entries, entry, ',');
  return entry;
}

// Hides from CUDA all of this host's GPUs but the one that is this rank's turn. Returns its identity, if there is one.
// Call it before any other thread, CUDA or MPI starts.
std::string take_local_gpu();

std::string host_name();
// The cores that this rank may run on, as text to compare with that of other ranks.
std::string core_mask();

}  // namespace sluice::farm
