// `sluice run` as a process of its own, on a file that the page cache holds.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "sluice/pipeline/system/machine_memory.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/bench/child.hpp"
#include "sluice/tools/bench/drive.hpp"
#include "sluice/tools/bench/scratch_folder.hpp"

namespace sluice::bench {
namespace {

namespace fs = std::filesystem;

struct FileRun {
  double gigabytes_per_second;
  double start_up_seconds;
  double peak_megabytes;
};

FileRun run_on_file(const Workload& jets, const fs::path& folder, u64 laps, const std::string& device) {
  const Clock::time_point start = Clock::now();
  const auto report = nlohmann::json::parse(Child({"run", folder / "jets.yaml", "--output", folder / "jets.jsonl",
                                                   "--report", "-", "--quiet", "--device", device})
                                                .wait());
  const double whole = seconds_in(Clock::now() - start);
  if (report["candidates"] != laps * jets.expected.size() ||
      report["frames"]["processed"] != laps * jets.samples->frames()) {
    throw std::runtime_error("the run on a file gave the wrong number of frames or candidates");
  }
  const double wall = report["wall_s"];
  return {static_cast<double>(laps * jets.samples->bytes()) / wall / 1e9, whole - wall,
          report["peak_memory_bytes"].get<double>() / 1e6};
}

}  // namespace

void measure_file(Bench& bench) {
  constexpr u64 kWantedBytes = 10'000'000'000;
  const Workload& jets = bench.jets();
  const Samples& samples = *jets.samples;
  const ScratchFolder folder;
  const u64 room = std::min<u64>(available_host_bytes(), fs::space(folder.path).available) / 2;
  const u64 laps = bench.options().quick
                       ? 3
                       : std::max<u64>(std::min(ceil_div(kWantedBytes, samples.bytes()), room / samples.bytes()), 1);

  write_whole_file(
      folder.path / "jets.yaml",
      fmt::format("source: {{type: file, path: events.raw, dtype: uint16, shape: [{}], axes: [time, row, {{name: "
                  "column, wrap: true}}]}}\n"
                  "stages: [{}]\n",
                  fmt::join(samples.stream.frame_shape(), ", "), jets.stages));
  OutputFile events(folder.path / "events.raw");
  const auto append_lap = [&] { events.write({reinterpret_cast<const char*>(samples.memory.get()), samples.bytes()}); };
  const std::string device = bench.gpu() ? "hybrid" : "cpu";
  append_lap();
  const FileRun small = run_on_file(jets, folder.path, 1, device);
  for (u64 lap = 1; lap < laps; ++lap) append_lap();

  std::vector<FileRun> runs(bench.rounds(3));
  for (FileRun& run : runs) run = run_on_file(jets, folder.path, laps, device);
  std::ranges::sort(runs, {}, &FileRun::gigabytes_per_second);
  const FileRun& large = runs[runs.size() / 2];
  bench.add({"file.size", static_cast<double>(laps * samples.bytes()) / 1e9, "GB"});
  bench.add({"file." + device, large.gigabytes_per_second, "GB/s", at_least(15, "after start-up")});
  if (bench.gpu()) bench.add({"file.cpu", run_on_file(jets, folder.path, laps, "cpu").gigabytes_per_second, "GB/s"});
  bench.add({"file.start_and_exit", large.start_up_seconds, "s"});
  bench.add({"file.memory", large.peak_megabytes, "MB",
             at_most(1.05 * small.peak_megabytes, fmt::format("5% over a file 1/{} the size", laps))});
}

}  // namespace sluice::bench
