#include "sluice/kernels/device/host_memory.hpp"

#include <gtest/gtest.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace sluice {
namespace {

TEST(HostMemory, PrefersTheNodeAskedFor) {
  std::byte* memory = allocate_host_pages(u64{4} << 20U, 0);
  int policy = MPOL_DEFAULT;
  std::array<u64, 16> nodes{};
  const bool known = syscall(SYS_get_mempolicy, &policy, nodes.data(), 1024, memory, MPOL_F_ADDR) == 0;
  std::free(memory);
  if (!known) GTEST_SKIP() << "this kernel or container has no NUMA policies";
  EXPECT_EQ(policy, MPOL_PREFERRED);
  EXPECT_EQ(nodes[0], 1);
}

}  // namespace
}  // namespace sluice
