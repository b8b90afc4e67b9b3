// The cores and the memory that this process may use.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// The limits that a container, a systemd unit or a batch job sets: the tightest of all its groups and their ancestors.
struct CgroupLimits {
  std::optional<u64> cores;
  std::optional<u64> bytes;

  static CgroupLimits read(const std::filesystem::path& memberships, const std::filesystem::path& mount);
};

// The cores that this process may use, by its affinity and its container's quota.
u64 usable_cores();
bool may_run_on(u64 core);
// Pins the calling thread to `cores[place]`, if the list is that long.
void pin_thread(std::span<const u64> cores, size_t place);

// What the kernel, and any container or batch job around this process, can give without swapping.
u64 available_host_bytes();
// The most that this process has held.
u64 peak_resident_bytes();

}  // namespace sluice
