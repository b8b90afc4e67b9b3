#include "sluice/pipeline/system/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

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

const CgroupLimits& own_limits() {
  static const CgroupLimits limits = CgroupLimits::read("/proc/self/cgroup", "/sys/fs/cgroup");
  return limits;
}

cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

std::optional<u64> read_size(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (u64 kibibytes = 0; word == key && file >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

}  // namespace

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

u64 usable_cores() {
  const cpu_set_t cores = allowed_cores();
  const u64 count = CPU_COUNT(&cores);
  return std::max<u64>(std::min(count, own_limits().cores.value_or(count)), 1);
}

bool may_run_on(u64 core) {
  const cpu_set_t cores = allowed_cores();
  return core < CPU_SETSIZE && CPU_ISSET(core, &cores);
}

void pin_thread(std::span<const u64> cores, size_t place) {
  if (place >= cores.size()) return;
  cpu_set_t one{};
  CPU_SET(cores[place], &one);
  sched_setaffinity(0, sizeof one, &one);  // the planner has checked that it is allowed
}

u64 peak_resident_bytes() {
  return read_size("/proc/self/status", "VmHWM:").value_or(0);
}

u64 available_host_bytes() {
  const u64 available =
      read_size("/proc/meminfo", "MemAvailable:").value_or(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(available, own_limits().bytes.value_or(available));
}

}  // namespace sluice
