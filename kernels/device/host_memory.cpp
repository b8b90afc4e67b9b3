#include "sluice/kernels/device/host_memory.hpp"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace sluice {
namespace {

constexpr u64 kHugePage = u64{2} << 20U;

u64 page_for(u64 bytes) {
  return bytes >= kHugePage ? kHugePage : static_cast<u64>(sysconf(_SC_PAGESIZE));
}

}  // namespace

u64 host_pages_size(u64 bytes) {
  return ceil_div(bytes + kVectorSlack, page_for(bytes)) * page_for(bytes);
}

std::byte* allocate_host_pages(u64 bytes, std::optional<u32> numa_node) {
  const u64 size = host_pages_size(bytes);
  void* memory = std::aligned_alloc(page_for(bytes), size);
  if (memory == nullptr) throw std::bad_alloc();
  // Both are hints: if either is refused, the memory is merely slower.
  if (bytes >= kHugePage) madvise(memory, size, MADV_HUGEPAGE);
  if (numa_node && *numa_node < 64) {
    const u64 nodes = u64{1} << *numa_node;
    syscall(SYS_mbind, memory, size, MPOL_PREFERRED, &nodes, 65, MPOL_MF_MOVE);
  }
  return static_cast<std::byte*>(std::memset(memory, 0, size));  // also takes the page faults before the run
}

}  // namespace sluice
