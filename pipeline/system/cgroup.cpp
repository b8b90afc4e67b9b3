#include "sluice/pipeline/system/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace sluice {
namespace {

// A file that is absent, or says "max" or -1, sets no limit. Version 2's come first.
void tighten_by_group(CgroupLimits& limits, const std::filesystem::path& folder) {
  const auto tighten = [](std::optional<u64>& limit, u64 value) { limit = std::min(limit.value_or(value), value); };
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (u64 bytes = 0; std::ifstream(folder / name) >> bytes) tighten(limits.bytes, bytes);
  }
  i64 quota = 0;
  i64 period = 0;
  std::ifstream(folder / "cpu.max") >> quota >> period;
  std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
  std::ifstream(folder / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) tighten(limits.cores, ceil_div(static_cast<u64>(quota), static_cast<u64>(period)));
}

}  // namespace

const CgroupLimits& CgroupLimits::own() {
  static const CgroupLimits limits = read("/proc/self/cgroup", "/sys/fs/cgroup");
  return limits;
}

CgroupLimits CgroupLimits::read(const std::filesystem::path& memberships, const std::filesystem::path& mount) {
  CgroupLimits limits;
  std::ifstream lines(memberships);
  // Each is NUMBER:CONTROLLERS:GROUP. Version 1 has a folder for the controllers; version 2 names none.
  for (std::string number, controllers, group;
       std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    std::filesystem::path folder = mount / controllers;
    tighten_by_group(limits, folder);
    for (const auto& part : std::filesystem::path(group).relative_path()) tighten_by_group(limits, folder /= part);
  }
  return limits;
}

}  // namespace sluice
