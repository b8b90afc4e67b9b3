#include "sluice/pipeline/system/cores.hpp"

#include <sched.h>

#include <algorithm>

#include "sluice/pipeline/system/cgroup.hpp"

namespace sluice {
namespace {

cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

}  // namespace

u64 usable_cores() {
  const cpu_set_t cores = allowed_cores();
  const u64 count = CPU_COUNT(&cores);
  return std::max<u64>(std::min(count, CgroupLimits::own().cores.value_or(count)), 1);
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

}  // namespace sluice
