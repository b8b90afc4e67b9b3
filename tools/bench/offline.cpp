// Recording, replay and tuning, each as a process of its own, against a plain run on the same cached file.
#include <fmt/format.h>

#include <fstream>
#include <set>

#include "sluice/stages/io/checksum.hpp"
#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {
namespace {

// In GB/s of the workspace's input.
double rate_of(const Workspace& workspace, const Words& words, const std::string& device) {
  const auto bytes = static_cast<double>(std::filesystem::file_size(workspace.path("input.raw")));
  return bytes / workspace.run(words, device).seconds_after_start_up() / 1e9;
}

void measure_replay(Bench& bench, const Workspace& workspace, const std::string& device) {
  std::set<std::string> outputs;
  const auto rate = [&](const Words& words) {
    const double measured = rate_of(workspace, words, device);
    outputs.insert(fingerprint_of(workspace.output()));
    return measured;
  };
  const auto [raw, replayed] = medians_in_turn(
      bench.rounds(5), [&] { return rate({"run", workspace.pipeline()}); },
      [&] { return rate({"replay", workspace.path("input.rec")}); });
  if (outputs.size() != 1) throw std::runtime_error("a replay gave other candidates");
  bench.add({"offline.raw." + device, raw, "GB/s"});
  bench.add({"offline.replay." + device, replayed, "GB/s", at_least(0.95 * raw, "the raw file's, within 5%")});
}

// The levels rise from the one that the plain run has, at which the sweep must count its candidates.
void measure_sweep(Bench& bench, const Workspace& workspace, const std::string& name, const std::string& key,
                   u64 loosest, const std::string& device) {
  const Words run{"run", workspace.pipeline(), fmt::format("--set={}={}", key, loosest)};
  const Words tune{"tune",
                   workspace.pipeline(),
                   "--out=" + workspace.path("tuned"),
                   "--count=candidates",
                   fmt::format("--vary={}={}:{}:1", key, loosest, loosest + 999),
                   "--quiet",
                   "--device=" + device};
  TimedRun plain;
  const auto [one, swept] = medians_in_turn(
      bench.rounds(5), [&] { return (plain = workspace.run(run, device)).seconds; },
      [&] { return seconds_for([&] { Child(tune).wait(); }); });
  std::ifstream results(workspace.path("tuned/results.csv"));
  std::string row;
  std::getline(std::getline(results, row), row);
  if (!row.starts_with(fmt::format("{},{},", loosest, plain.report["candidates"].get<u64>())))
    throw std::runtime_error("a sweep's count is not that of a run");
  bench.add({fmt::format("offline.{}.{}.one_run", name, device), one, "s"});
  bench.add(
      {fmt::format("offline.{}.{}.1000_levels", name, device), swept, "s", at_most(1.5 * one, "1.5 times one run")});
}

}  // namespace

void measure_offline(Bench& bench) {
  const Words devices = bench.gpu() ? Words{"cpu", "hybrid"} : Words{"cpu"};
  const Workspace workspace;
  const auto write_input = [&](const Samples& samples, const std::string& stages) {
    constexpr u64 kWantedBytes = 5'000'000'000;
    const u64 laps = std::max<u64>(std::min(kWantedBytes, workspace.room() / 5) / samples.bytes(), 1);
    workspace.write_input(samples, bench.options().quick ? 1 : laps, stages);
  };
  write_input(*bench.jets().samples, bench.jets().stages);
  const Words record{"run", workspace.pipeline(), "--record", workspace.path("input.rec")};
  bench.add({"offline.record", rate_of(workspace, record, "cpu"), "GB/s"});
  for (const std::string& device : devices) measure_replay(bench, workspace, device);
  const auto least = static_cast<u64>(std::ranges::min(bench.jets().expected, {}, &Expected::value).value);
  for (const std::string& device : devices) measure_sweep(bench, workspace, "jets", "jet5.above", least - 1, device);
  Samples noise{{}, open_cpu()->allocate(bench.pool_bytes())};
  fill_with_noise(noise, {.type = SampleType::int16}, bench.pool_bytes(), bench.pool_bytes(), 1);
  write_input(noise, "{name: pulse, type: threshold, above: 0}");
  measure_sweep(bench, workspace, "pulses", "pulse.above", 372, "cpu");  // one sample in 10,000 is over it
}

}  // namespace sluice::bench
