#include <fmt/format.h>

#include "sluice/tools/bench/drive.hpp"

namespace sluice::bench {
namespace {

constexpr double kHighLevel = kSpikeLevel + 900.5;

struct Detection {
  std::string name;
  std::string stage;
};

std::vector<Detection> detections(double level = kSpikeLevel) {
  return {{"threshold", fmt::format("{{type: threshold, above: {}}}", level)},
          {"peaks", fmt::format("{{type: peaks, height: {}}}", level)},
          {"peaks_distance", fmt::format("{{type: peaks, height: {}, distance: 100}}", level)}};
}

Workload with_stage(Workload spikes, const Detection& detection) {
  spikes.stages = detection.stage;
  return spikes;
}

void measure_from_host(Bench& bench) {
  const auto measure = [&](const std::string& name, const auto& workload, const std::string& device, int percent) {
    if (!bench.wants(name)) return;
    const Target target = at_least(percent * pinned_copy_rate(bench, *bench.jets().samples) / 100,
                                   fmt::format("{}% of the pinned copy", percent));
    bench.add({name, gigabytes_per_second(bench, workload(), {"device: " + device}), "GB/s", target});
  };
  for (const std::string device : {"gpu", "hybrid"}) {
    measure("throughput.host.events." + device, [&] { return bench.jets(); }, device, 92);
    measure(
        "throughput.host.four_sizes." + device, [&] { return jet_workload(bench.jets().samples, {3, 5, 7, 9}); },
        device, 92);
  }
  const std::vector<Detection> all = detections();
  for (const Detection& detection : std::span(all).first(2)) {
    for (const SampleType type : {SampleType::int16, SampleType::float32}) {
      measure(
          fmt::format("throughput.host.{}.{}", detection.name, name_of(type)),
          [&] { return with_stage(bench.spikes(type), detection); }, "gpu", 90);
    }
  }
}

void measure_on_device(Bench& bench) {
  if (const std::string name = "throughput.device.events"; bench.wants(name)) {
    const Target target = at_least(0.8 * device_copy_rate(bench, *bench.jets().samples), "80% of the device copy");
    bench.add({name, gigabytes_per_second(bench, bench.jets(), {"device: gpu", Feed::from_device}), "GB/s", target});
  }
  if (const std::string name = "throughput.device.events_unfused"; bench.wants(name)) {
    bench.add(
        {name, gigabytes_per_second(bench, bench.jets(), {"device: gpu, fuse: false", Feed::from_device}), "GB/s"});
  }
  for (const Detection& detection : detections()) {
    const std::string name = "throughput.device." + detection.name;
    if (!bench.wants(name)) continue;
    const double rate = frames_per_second(bench, with_stage(bench.spikes(SampleType::float32), detection),
                                          {"device: gpu", Feed::from_device});
    bench.add({name, rate / 1e9, "G samples/s"});
  }
  // With a tenth of the candidates, the kernels set the pace and not the CPU's ordered part.
  for (const Detection& detection : detections(kHighLevel)) {
    const std::string name = "throughput.device.sparse." + detection.name;
    if (!bench.wants(name)) continue;
    Workload sparse = with_stage(bench.spikes(SampleType::float32), detection);
    std::erase_if(sparse.expected, [](const Expected& spike) { return spike.value < kHighLevel; });
    bench.add({name, frames_per_second(bench, sparse, {"device: gpu", Feed::from_device}) / 1e9, "G samples/s"});
  }
}

void measure_on_cpu(Bench& bench) {
  for (const bool one_core : {true, false}) {
    const std::string group = one_core ? "throughput.one_core." : "throughput.all_cores.";
    const Drive how{one_core ? "device: cpu, threads: 1" : "device: cpu"};
    if (bench.wants(group + "events")) {
      const auto target =
          one_core ? std::optional(at_least(2 * cpu_baseline_rate(bench), "twice the vectorised loops")) : std::nullopt;
      bench.add({group + "events", frames_per_second(bench, bench.jets(), how) / 1e6, "M events/s", target});
    }
    if (bench.wants(group + "signed_events")) {  // these get no first look in 16 bits
      Workload jets = bench.jets();
      jets.read_as = SampleType::int16;
      bench.add({group + "signed_events", frames_per_second(bench, jets, how) / 1e6, "M events/s"});
    }
    if (bench.wants(group + "peaks")) {
      bench.add({group + "peaks",
                 frames_per_second(bench, with_stage(bench.spikes(SampleType::float32), detections()[1]), how) / 1e9,
                 "G samples/s"});
    }
  }
}

}  // namespace

void measure_throughput(Bench& bench) {
  if (bench.gpu()) {
    measure_from_host(bench);
    measure_on_device(bench);
  }
  measure_on_cpu(bench);
}

}  // namespace sluice::bench
