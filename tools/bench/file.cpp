// `sluice run` as a process of its own, on a file that the page cache holds.
#include <fmt/format.h>

#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {

void measure_file(Bench& bench) {
  constexpr u64 kWantedBytes = 10'000'000'000;
  const Workload& jets = bench.jets();
  const Samples& samples = *jets.samples;
  const Workspace workspace;
  const u64 laps =
      bench.options().quick
          ? 3
          : std::max<u64>(std::min(ceil_div(kWantedBytes, samples.bytes()), workspace.room() / 2 / samples.bytes()), 1);
  const auto run_on = [&](const std::string& device, u64 laps_in_file, size_t rounds = 1) {
    TimedRun run = workspace.median_run(rounds, {"run", workspace.pipeline()}, device);
    if (run.report["candidates"] != laps_in_file * jets.expected.size() ||
        run.report["frames"]["processed"] != laps_in_file * samples.frames())
      throw std::runtime_error("the run on a file gave the wrong number of frames or candidates");
    return run;
  };
  const std::string device = bench.gpu() ? "hybrid" : "cpu";
  workspace.write_input(samples, 1, jets.stages);
  const TimedRun small = run_on(device, 1);
  workspace.write_input(samples, laps, jets.stages);
  const TimedRun large = run_on(device, laps, bench.rounds(3));
  const double gigabytes = static_cast<double>(laps * samples.bytes()) / 1e9;
  bench.add({"file.size", gigabytes, "GB"});
  bench.add({"file." + device, gigabytes / large.seconds_after_start_up(), "GB/s", at_least(15, "after start-up")});
  if (bench.gpu()) bench.add({"file.cpu", gigabytes / run_on("cpu", laps).seconds_after_start_up(), "GB/s"});
  bench.add({"file.start_and_exit", large.seconds - large.seconds_after_start_up(), "s"});
  bench.add({"file.memory", large.peak_megabytes(), "MB",
             at_most(1.05 * small.peak_megabytes(), fmt::format("5% over a file 1/{} the size", laps))});
}

}  // namespace sluice::bench
