// What waiting and measuring cost.
#include <fmt/format.h>

#include "sluice/pipeline/system/counter.hpp"
#include "sluice/tools/bench/drive.hpp"

namespace sluice::bench {
namespace {

void measure_timing(Bench& bench, const std::string& name, const std::string& run_keys) {
  if (!bench.wants(name)) return;
  const auto rate = [&](const std::string& keys) {
    return drive(bench, bench.jets(), {keys, Feed::from_host, 0.5}).frames_per_second();
  };
  const auto [timed, untimed] = medians_in_turn(
      bench.rounds(9), [&] { return rate(run_keys); }, [&] { return rate(run_keys + ", timing: false"); });
  bench.add({name, 100 * (1 - (timed / untimed)), "%", at_most(2, "of throughput")});
}

// One addition after another to the same counter, so that none overlaps the next.
double seconds_for_a_count() {
  constexpr u64 kCounts = 1'000'000;
  static Counter counter;
  const auto count_all = [] {
    for (u64 count = 0; count < kCounts; ++count) counter += 1;
  };
  return median_of(5, [&] { return seconds_for(count_all) / kCounts; });
}

// Counters cannot be switched off, since nothing may be lost silently. So this is a run's additions at their
// measured price, as if all threads' fell on the slowest.
void measure_counters(Bench& bench, const std::string& name, const std::string& run_keys) {
  if (!bench.wants(name)) return;
  constexpr u64 kForEachBlock = 3;  // frames offered, frames processed and candidates published
  const Report report = drive(bench, bench.jets(), {run_keys}).report;
  const u64 counts = (kForEachBlock * report.end_to_end.blocks) + report.candidates;
  bench.add({name, 100 * static_cast<double>(counts) * seconds_for_a_count() / seconds_in(report.wall), "%",
             at_most(2, "of throughput")});
}

}  // namespace

void measure_costs(Bench& bench) {
  measure_timing(bench, "cost.timing.one_core", "device: cpu, threads: 1");
  measure_counters(bench, "cost.counters.one_core", "device: cpu, threads: 1");
  measure_counters(bench, "cost.counters.single_events", "device: cpu, threads: 1, block: 1");
  if (!bench.gpu()) return;
  measure_counters(bench, "cost.counters.host", "device: gpu");
  measure_timing(bench, "cost.timing.host", "device: gpu");
  measure_timing(bench, "cost.timing.host_unfused", "device: gpu, fuse: false");
  if (const std::string name = "cost.sleep"; bench.wants(name)) {
    const Driven driven =
        drive(bench, bench.jets(),
              {fmt::format("device: gpu, wait: sleep, block: {}", ceil_div(bench.jets().samples->frames(), 2)),
               Feed::from_host, 5});
    bench.add({name + ".block",
               1e3 * seconds_in(driven.report.wall) / static_cast<double>(driven.report.end_to_end.blocks), "ms"});
    bench.add({name + ".cpu", 100 * driven.cpu_seconds / seconds_in(driven.report.wall), "% of a core",
               at_most(15, "fixed")});
  }
}

}  // namespace sluice::bench
