#include "sluice/pipeline/system/machine.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace sluice::test {
namespace {

CgroupLimits limits_among(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("sluice-cgroup-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const CgroupLimits limits = CgroupLimits::read(root / "memberships", root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(Cgroup, TheTightestAncestorHolds) {
  const CgroupLimits limits = limits_among({{"memberships", "0::/slurm/job/step"},
                                            {"slurm/memory.max", "9000"},
                                            {"slurm/job/memory.max", "5000"},
                                            {"slurm/job/cpu.max", "250000 100000"},
                                            {"slurm/job/step/memory.max", "max"},
                                            {"slurm/job/step/cpu.max", "max 100000"},
                                            {"slurm/other/memory.max", "1"}});
  EXPECT_EQ(limits.bytes, 5000U);
  EXPECT_EQ(limits.cores, 3U);
}

TEST(Cgroup, AVersionOneContainerSeesItsOwnGroupAsTheRoot) {
  const CgroupLimits limits = limits_among({{"memberships", "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a"},
                                            {"memory/memory.limit_in_bytes", "7000"},
                                            {"cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                                            {"cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.bytes, 7000U);
  EXPECT_EQ(limits.cores, 2U);
}

TEST(Cgroup, NoQuotaIsNoLimit) {
  const CgroupLimits limits = limits_among(
      {{"memberships", "1:cpu:/\n0::/"}, {"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_FALSE(limits.bytes || limits.cores);
}

}  // namespace
}  // namespace sluice::test
