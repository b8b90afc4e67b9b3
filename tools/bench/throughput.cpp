// The jet trigger flat out, in each of its forms.
#include "sluice/tools/bench/drive.hpp"

namespace sluice::bench {

void measure_throughput(Bench& bench) {
  const Samples& events = *bench.jets().samples;
  const auto measure = [&](const std::string& name, const Drive& how, const std::function<Target()>& target = {},
                           const std::vector<u64>& sizes = {}) {
    if (!bench.wants(name)) return;
    const Workload jets = sizes.empty() ? bench.jets() : jet_workload(bench.jets().samples, sizes);
    const std::optional<Target> bound = target ? std::optional(target()) : std::nullopt;
    const double rate = median_of(bench.rounds(3), [&] { return drive(bench, jets, how).frames_per_second(); });
    if (how.run_keys.starts_with("device: cpu")) return bench.add({name, rate / 1e6, "M events/s", bound});
    bench.add({name, rate * static_cast<double>(events.stream.frame_bytes()) / 1e9, "GB/s", bound});
  };
  measure("throughput.one_core.events", {"device: cpu, threads: 1"},
          [&] { return at_least(2 * cpu_baseline_rate(bench), "twice the vectorised loops"); });
  measure("throughput.all_cores.events", {"device: cpu"});
  if (!bench.gpu()) return;
  const auto link = [&] { return at_least(0.92 * pinned_copy_rate(bench, events), "92% of the pinned copy"); };
  for (const std::string device : {"gpu", "hybrid"}) {
    measure("throughput.host.events." + device, {"device: " + device}, link);
    measure("throughput.host.four_sizes." + device, {"device: " + device}, link, {3, 5, 7, 9});
  }
  measure("throughput.device.events", {"device: gpu", Feed::from_device},
          [&] { return at_least(0.8 * device_copy_rate(bench, events), "80% of the device copy"); });
  measure("throughput.device.events_unfused", {"device: gpu, fuse: false", Feed::from_device});
}

}  // namespace sluice::bench
