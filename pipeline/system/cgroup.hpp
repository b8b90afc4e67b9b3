// The limits that a container, a systemd unit or a batch job puts on this process.
#pragma once

#include <filesystem>
#include <optional>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// The tightest of its own groups' and their ancestors'.
struct CgroupLimits {
  std::optional<u64> cores;
  std::optional<u64> bytes;

  // This process's, read once.
  static const CgroupLimits& own();
  static CgroupLimits read(const std::filesystem::path& memberships, const std::filesystem::path& mount);
};

}  // namespace sluice
