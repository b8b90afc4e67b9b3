// Recording, replay and tuning, each as a process of its own, against a plain run on the same cached file.
#include <fmt/format.h>

#include <fstream>
#include <set>

#include "sluice/stages/io/checksum.hpp"

#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {
namespace {

class OfflineJobs {
 public:
  explicit OfflineJobs(Bench& bench) : bench_(bench) {}

  void write_input(const Samples& samples, const std::string& stages) {
    constexpr u64 kWantedBytes = 5'000'000'000;
    const u64 laps =
        bench_.options().quick ? 1 : std::max<u64>(std::min(kWantedBytes, workspace_.room() / 5) / samples.bytes(), 1);
    workspace_.write_input(samples, laps, stages);
    bytes_ = static_cast<double>(laps * samples.bytes());
  }

  void measure_replay(const std::string& device) {
    std::set<std::string> outputs;
    const auto rate = [&](const Words& words) {
      const double measured = rate_of(words, device);
      outputs.insert(fingerprint_of(workspace_.output()));
      return measured;
    };
    const auto [raw, replayed] = medians_in_turn(
        bench_.rounds(5), [&] { return rate({"run", workspace_.pipeline()}); },
        [&] { return rate({"replay", workspace_.path("input.rec")}); });
    if (outputs.size() != 1) throw std::runtime_error("a replay gave other candidates");
    bench_.add({"offline.raw." + device, raw, "GB/s"});
    bench_.add({"offline.replay." + device, replayed, "GB/s", at_least(0.95 * raw, "the raw file's, within 5%")});
  }

  void record() {
    const double rate = rate_of({"run", workspace_.pipeline(), "--record", workspace_.path("input.rec")}, "cpu");
    bench_.add({"offline.record", rate, "GB/s"});
  }

  // The levels rise from the one that the plain run has, at which the sweep must count its candidates.
  void measure_sweep(const std::string& name, const std::string& key, u64 loosest, const std::string& device) {
    const Words run{"run", workspace_.pipeline(), fmt::format("--set={}={}", key, loosest)};
    const Words tune{"tune",
                     workspace_.pipeline(),
                     "--out=" + workspace_.path("tuned"),
                     "--count=candidates",
                     fmt::format("--vary={}={}:{}:1", key, loosest, loosest + 999),
                     "--quiet",
                     "--device=" + device};
    TimedRun plain;
    const auto [one, swept] = medians_in_turn(
        bench_.rounds(5), [&] { return (plain = workspace_.run(run, device)).seconds; },
        [&] { return seconds_for([&] { Child(tune).wait(); }); });
    std::ifstream results(workspace_.path("tuned/results.csv"));
    std::string row;
    std::getline(std::getline(results, row), row);
    if (!row.starts_with(fmt::format("{},{},", loosest, plain.report["candidates"].get<u64>())))
      throw std::runtime_error("a sweep's count is not that of a run");
    bench_.add({fmt::format("offline.{}.{}.one_run", name, device), one, "s"});
    bench_.add(
        {fmt::format("offline.{}.{}.1000_levels", name, device), swept, "s", at_most(1.5 * one, "1.5 times one run")});
  }

 private:
  [[nodiscard]] double rate_of(const Words& words, const std::string& device) const {
    return bytes_ / workspace_.run(words, device).seconds_after_start_up() / 1e9;
  }

  Bench& bench_;
  Workspace workspace_;
  double bytes_ = 0;
};

}  // namespace

void measure_offline(Bench& bench) {
  const Words devices = bench.gpu() ? Words{"cpu", "hybrid"} : Words{"cpu"};
  OfflineJobs jobs(bench);
  jobs.write_input(*bench.jets().samples, bench.jets().stages);
  jobs.record();
  for (const std::string& device : devices) jobs.measure_replay(device);
  const auto least = static_cast<u64>(std::ranges::min(bench.jets().expected, {}, &Expected::value).value);
  for (const std::string& device : devices) jobs.measure_sweep("jets", "jet5.above", least - 1, device);
  Samples noise{{}, open_cpu()->allocate(bench.pool_bytes())};
  fill_with_noise(noise, {.type = SampleType::int16}, bench.pool_bytes(), bench.pool_bytes(), 1);
  jobs.write_input(noise, "{name: pulse, type: threshold, above: 0}");
  jobs.measure_sweep("pulses", "pulse.above", 372, "cpu");  // one sample in 10,000 is over it
}

}  // namespace sluice::bench
