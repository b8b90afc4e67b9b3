// What waiting and measuring cost.
#include <fmt/format.h>

#include "sluice/tools/bench/drive.hpp"

namespace sluice::bench {
namespace {

// Runs with and without alternate, so that drift in the machine falls on both.
void measure_timing(Bench& bench, const std::string& name, const std::string& run_keys, Feed feed) {
  if (!bench.wants(name)) return;
  std::vector<double> costs(bench.options().quick ? 1 : 9);
  for (double& cost : costs) {
    const double timed = drive(bench, bench.jets(), {run_keys, feed, {}, "", 0.5}).frames_per_second();
    cost =
        100 * (1 - (timed /
                    drive(bench, bench.jets(), {run_keys + ", timing: false", feed, {}, "", 0.5}).frames_per_second()));
  }
  bench.add({name, median(costs), "%", at_most(2, "of throughput")});
}

}  // namespace

void measure_costs(Bench& bench) {
  measure_timing(bench, "cost.timing.one_core", "device: cpu, threads: 1", Feed::from_host);
  if (!bench.gpu()) return;
  measure_timing(bench, "cost.timing.host", "device: gpu", Feed::from_host);
  measure_timing(bench, "cost.timing.host_unfused", "device: gpu, fuse: false", Feed::from_host);
  if (const std::string name = "cost.sleep"; bench.wants(name)) {
    const Driven driven =
        drive(bench, bench.jets(),
              {fmt::format("device: gpu, wait: sleep, block: {}", ceil_div(bench.jets().samples->frames(), 2)),
               Feed::from_host,
               {},
               "",
               5});
    bench.add({name + ".block",
               1e3 * seconds(driven.report.wall) / static_cast<double>(driven.report.end_to_end.blocks), "ms"});
    bench.add({name + ".cpu", 100 * driven.cores_used, "% of a core", at_most(15, "fixed")});
  }
}

}  // namespace sluice::bench
