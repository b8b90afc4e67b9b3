#include "sluice/pipeline/system/machine_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>

#include "sluice/pipeline/system/cgroup.hpp"

namespace sluice {
namespace {

std::optional<u64> read_size(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (u64 kibibytes = 0; word == key && file >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

}  // namespace

u64 peak_resident_bytes() {
  return read_size("/proc/self/status", "VmHWM:").value_or(0);
}

u64 available_host_bytes() {
  const u64 available =
      read_size("/proc/meminfo", "MemAvailable:").value_or(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(available, CgroupLimits::own().bytes.value_or(available));
}

}  // namespace sluice
