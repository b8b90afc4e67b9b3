// sluice-farm on this one machine: how a replay scales with ranks, and what the collector can pass.
#include <fmt/format.h>

#include <set>

#include "sluice/pipeline/system/machine.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {
namespace {

TimedRun run_farm(const Workspace& workspace, u64 ranks) {
  return workspace.run({"run", workspace.pipeline(), "--set=run.threads=1"}, "cpu", ranks);
}

// A long filter makes it compute-bound. Its pulses and the menu after them run across every cut.
void measure_scaling(Bench& bench, const Workspace& workspace) {
  constexpr u64 kTargetRanks = 8;
  constexpr double kLeastSpeedup = 6.5;
  constexpr u64 kTaps = 1024;
  workspace.write_pipeline(
      fmt::format("source: {{type: simulate, dtype: int16, noise: 20, frames: {}, inject: pulses, probability: 1e-4, "
                  "width: 300}}\n"
                  "stages: [{{type: threshold, above: 30000}}]\n",
                  bench.options().quick ? 100'000 : 120'000'000));
  workspace.run({"run", workspace.pipeline(), "--record", workspace.path("input.rec"), "--overwrite"}, "cpu");
  std::vector<double> taps(kTaps);
  for (u64 tap = 0; tap < kTaps; ++tap) taps[tap] = std::exp(-static_cast<double>(kTaps - tap) / 300) / 150;
  workspace.write_pipeline(
      fmt::format("source: {{type: file, path: input.rec}}\nstages:\n- {{type: fir, taps: [{}]}}\n"
                  "- {{type: threshold, above: 40, hysteresis: 20}}\n- {{type: menu, lines: {{pulse: {{prescale: "
                  "3}}}}, dead_time: 5000}}\n",
                  fmt::join(taps, ", ")));

  const u64 ranks = std::clamp<u64>(usable_cores(), 2, kTargetRanks);
  std::map<u64, std::vector<double>> wholes;
  std::set<std::string> outputs;
  const auto search_on = [&](u64 count) {
    const TimedRun job = run_farm(workspace, count);
    wholes[count].push_back(job.seconds);
    outputs.insert(fingerprint_of(workspace.output()));
    if (job.report["candidates"] == 0 || outputs.size() != 1)
      throw std::runtime_error("a farm gave other candidates than one rank");
    return job.seconds_after_start_up();
  };
  const auto [alone, together] =
      medians_in_turn(bench.rounds(3), [&] { return search_on(1); }, [&] { return search_on(ranks); });
  const std::string many = fmt::format("farm.replay.{}_ranks", ranks);
  bench.add({"farm.replay.1_rank", alone, "s"});
  bench.add({many, together, "s"});
  bench.add({many + ".speedup", alone / together, "times",
             ranks == kTargetRanks ? std::optional(at_least(kLeastSpeedup, "one thread each")) : std::nullopt});
  bench.add({many + ".speedup_with_launch", median(wholes[1]) / median(wholes[ranks]), "times"});
}

// Lent events cost the source nothing, and four ranks search them faster than one can deal them.
void measure_dealing(Bench& bench, const Workspace& workspace) {
  constexpr double kEventBytes = 78 * 64 * 2;
  const u64 events = bench.options().quick ? 1000 : 400'000;
  workspace.write_pipeline(
      fmt::format("source: {{type: simulate, dtype: uint16, shape: [78, 64], baseline: 3, inject: jets, amplitude: "
                  "400, pool: 1000, frames: {}}}\n"
                  "stages: [{{type: window_sum, size: {{row: 5, column: 5}}}}, {{type: max_find, above: 240}}]\n",
                  events));
  const nlohmann::json expected = workspace.run({"run", workspace.pipeline()}, "cpu").report["candidates"];
  const auto rate = [&] {
    const TimedRun job = run_farm(workspace, 4);
    if (job.report["candidates"] != expected) throw std::runtime_error("dealt blocks gave other candidates");
    return static_cast<double>(events) * kEventBytes / job.seconds_after_start_up() / 1e9;
  };
  bench.add({"farm.dealt", median_of(bench.rounds(3), rate), "GB/s"});
}

// Every frame is a candidate, and is written as a line.
void measure_collector(Bench& bench, const std::string& name, const std::string& source_keys, const std::string& farm) {
  constexpr u64 kRanks = 4;
  if (!bench.wants(name)) return;
  const Workspace workspace;
  const u64 frames = bench.options().quick ? 10'000 : 2'000'000;
  const bool is_own = source_keys.find("${rank}") != std::string::npos;
  workspace.write_pipeline(
      fmt::format("source: {{type: simulate, dtype: int16, shape: [4], noise: 20, frames: {}, {}}}\n"
                  "stages: [{{name: hit, type: max_find}}]\nfarm: {{{}}}\n",
                  is_own ? frames : kRanks * frames, source_keys, farm));
  const auto rate = [&] {
    const TimedRun job = run_farm(workspace, kRanks);
    if (job.report["candidates"] < kRanks * frames) throw std::runtime_error("the collector lost candidates");
    return static_cast<double>(kRanks * frames) / job.seconds_after_start_up() / 1e6;
  };
  bench.add({name, median_of(bench.rounds(3), rate), "M/s", at_least(0.5, "candidates from 4 ranks to a file")});
}

}  // namespace

void measure_farm(Bench& bench) {
  if (!has_farm_program()) return;
  if (bench.wants("farm.replay")) measure_scaling(bench, Workspace());
  if (bench.wants("farm.dealt")) measure_dealing(bench, Workspace());
  measure_collector(bench, "farm.collector.shared_input", "seed: 1", "");
  measure_collector(bench, "farm.collector.own_inputs", "seed: ${rank}", "");
  measure_collector(bench, "farm.collector.coincidence", "seed: ${rank}",
                    "stages: [{type: coincidence, across: rank, window: 0, fold: 4, publish: false}]");
}

}  // namespace sluice::bench
