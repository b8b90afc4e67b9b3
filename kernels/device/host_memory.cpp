#include "sluice/kernels/device/host_memory.hpp"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>
#include <vector>

namespace sluice {
namespace {

constexpr u64 kHugePage = u64{2} << 20U;

u64 page_for(u64 bytes) {
  return bytes >= kHugePage ? kHugePage : static_cast<u64>(sysconf(_SC_PAGESIZE));
}

// This also takes the page faults before the run, which for gigabytes is too slow on one thread.
void zero(std::byte* memory, u64 bytes) {
  constexpr u64 kLeastShare = 16 * kHugePage;
  const u64 threads = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  const u64 share = std::max(ceil_div(bytes, threads * kHugePage) * kHugePage, kLeastShare);
  std::vector<std::jthread> helpers;
  for (u64 first = share; first < bytes; first += share)
    helpers.emplace_back([=] { std::memset(memory + first, 0, std::min(share, bytes - first)); });
  std::memset(memory, 0, std::min(share, bytes));
}

}  // namespace

u64 host_pages_size(u64 bytes) {
  return ceil_to(bytes + kVectorSlack, page_for(bytes));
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
  zero(static_cast<std::byte*>(memory), size);
  return static_cast<std::byte*>(memory);
}

}  // namespace sluice
