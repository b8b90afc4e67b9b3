// One event, from the ring to the hand-over to the sinks.
#include "sluice/tools/bench/drive.hpp"

namespace sluice::bench {

void measure_latency(Bench& bench) {
  const auto measure = [&](const std::string& name, const std::string& run_keys, const auto& targets,
                           const std::optional<std::string>& pedestal_keys = {}) {
    if (!bench.wants(name)) return;
    const Workload jets =
        pedestal_keys ? jet_workload(bench.jets().samples, {5}, 0.01, /*pedestal=*/100, *pedestal_keys) : bench.jets();
    const auto [p50, p99] = targets();
    const Report report = drive(bench, jets, {"block: 1, " + run_keys, Feed::one_at_a_time, 2}).report;
    bench.add(name, percentiles_of(report.end_to_end), p50, p99);
    if (!report.stages.back().fused_with.empty())
      bench.add({name + ".in_stage", percentiles_of(report.stages.back().latency).p50, "us"});
  };
  using Targets = std::pair<std::optional<Target>, std::optional<Target>>;
  const auto none = [] { return Targets{}; };

  measure("latency.cpu", "device: cpu, wait: spin",
          [&] { return Targets{at_most(cpu_baseline_latency(bench).p50, "the vectorised loops"), {}}; });
  measure("latency.cpu_adaptive", "device: cpu", none);
  measure("latency.cpu_sleep", "device: cpu, wait: sleep", none);
  if (!bench.gpu()) return;
  for (const std::string device : {"gpu", "hybrid"}) {
    measure("latency.resident." + device, "wait: resident, device: " + device, [&] {
      return Targets{at_most(1.2 * bare_resident_latency(bench).p50, "1.2 times the bare round trip"),
                     at_most(12, "fixed")};
    });
    measure("latency.launched." + device, "wait: spin, device: " + device, [&] {
      const Percentiles plain = plain_hybrid_latency(bench);
      return Targets{at_most(plain.p50, "the plain hybrid"), at_most(plain.p99, "the plain hybrid")};
    });
  }
  const auto three_stages = [] { return Targets{at_most(20, "fixed"), {}}; };
  measure("latency.three_stages.fused", "wait: spin, device: gpu", three_stages, "");
  measure("latency.three_stages.clamped", "wait: spin, device: gpu", three_stages, "dtype: int16");
  measure("latency.three_stages.unfused", "wait: spin, device: gpu, fuse: false", three_stages, "");
  measure("latency.unfused.graphs", "wait: spin, device: hybrid, fuse: false", none);
  measure("latency.unfused.no_graphs", "wait: spin, device: hybrid, fuse: false, graphs: false", none);
}

}  // namespace sluice::bench
