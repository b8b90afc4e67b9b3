// The shipped burst search as a process of its own, on a SIGPROC file of noise with three pulses.
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "sluice/config/ready_made.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"
#include "sluice/stages/sinks/dump/filterbank_header.hpp"
#include "sluice/stages/sources/simulation.hpp"
#include "sluice/tools/bench/bench.hpp"
#include "sluice/tools/bench/farm.hpp"
#include "sluice/tools/bench/scratch_folder.hpp"

namespace sluice::bench {
namespace {

constexpr std::array kDms{100.0, 400.0, 900.0};
constexpr double kSnr = 25;
constexpr double kNoiseSnr = 7.5;  // that noise alone should not reach

struct Filterbank {
  u64 channels;
  u64 frames;
  double frame_seconds;
  double top_megahertz = 1581.8;
  double band_megahertz = 400;

  [[nodiscard]] double step() const { return -band_megahertz / static_cast<double>(channels); }
  [[nodiscard]] double seconds() const { return static_cast<double>(frames) * frame_seconds; }
  [[nodiscard]] double time_of(size_t pulse) const { return seconds() * static_cast<double>(pulse + 1) / 4; }
};

void write_filterbank(const Filterbank& file, const std::filesystem::path& path) {
  constexpr u64 kFramesAtOnce = 16384;
  StreamInfo stream = StreamInfo::of_shape(SampleType::uint8, {file.channels}, file.frames);
  stream.axes[0].coordinate = Coordinate{0, file.frame_seconds, "s"};
  stream.axes[1].name = "freq";
  stream.axes[1].coordinate = Coordinate{file.top_megahertz, file.step(), "MHz"};
  SimulationSettings settings{.baseline = 128, .noise = 16};
  for (size_t pulse = 0; pulse < kDms.size(); ++pulse) {
    settings.dispersed.emplace_back(DispersedPulse::Settings{file.time_of(pulse), kDms[pulse], {16}, kSnr}, stream,
                                    settings.noise);
  }
  Simulation simulation(stream, settings);
  ThreadPool threads(std::thread::hardware_concurrency(), Wait::sleep);
  OutputFile output(path);
  output.begin();
  output.write(dumps::FilterbankHeader(stream, 0).bytes);
  std::string bytes(kFramesAtOnce * stream.frame_bytes(), 0);
  std::vector<Injection> none;
  for (u64 frame = 0; frame < file.frames; frame += kFramesAtOnce) {
    simulation.generate(std::as_writable_bytes(std::span(bytes)), none, threads);
    output.write(bytes);
  }
}

struct Search {
  double seconds;
  double peak_megabytes;
  double trials;
  double weakest_snr;
};

// Throws unless it finds each pulse once, and nothing else.
Search search(const Filterbank& file, const std::filesystem::path& folder, const std::string& device) {
  const Clock::time_point start = Clock::now();
  std::istringstream lines(Child({"run", find_ready_made("frb"), "--input", folder / "noise.fil", "--report",
                                  folder / "report.json", "--quiet", "--device", device})
                               .wait());
  Search result{.seconds = seconds_in(Clock::now() - start), .weakest_snr = 2 * kSnr};
  size_t found = 0;
  for (std::string line; std::getline(lines, line);) {
    const auto burst = nlohmann::json::parse(line);
    if (burst["value"] <= kNoiseSnr) continue;
    if (found == kDms.size() ||
        std::abs(burst["coord"]["time"].get<double>() - file.time_of(found)) > 32 * file.frame_seconds ||
        std::abs((burst["coord"]["dm"].get<double>() / kDms[found]) - 1) > 0.05)
      throw std::runtime_error("the burst search found what was not injected: " + line);
    result.weakest_snr = std::min(result.weakest_snr, burst["value"].get<double>());
    ++found;
  }
  if (found != kDms.size()) throw std::runtime_error("the burst search missed an injected pulse");
  const auto report = nlohmann::json::parse(std::ifstream(folder / "report.json"));
  result.peak_megabytes = report["peak_memory_bytes"].get<double>() / 1e6;
  for (const auto& stage : report["stages"]) result.trials += stage.value("trials", 0.0);
  return result;
}

// Each rank searches the file as a beam of its own. Returns the beams that the GPU could keep up with.
double beams_in_real_time(const Filterbank& file, const std::filesystem::path& folder, u64 ranks) {
  std::istringstream lines(
      run_farm(ranks, folder,
               {"run", find_ready_made("frb"), "--input", folder / "noise.fil", "--set=farm.inputs=own", "--report",
                folder / "report.json", "--quiet", "--device", "gpu"}));
  u64 found = 0;
  for (std::string line; std::getline(lines, line);) found += nlohmann::json::parse(line)["value"] > kNoiseSnr ? 1 : 0;
  if (found != ranks * kDms.size()) throw std::runtime_error("the beams did not each give their pulses");
  const auto report = nlohmann::json::parse(std::ifstream(folder / "report.json"));
  return static_cast<double>(ranks) * file.seconds() / report["wall_s"].get<double>();
}

}  // namespace

void measure_bursts(Bench& bench) {
  const Filterbank file = bench.options().quick ? Filterbank{64, 16384, 1e-3} : Filterbank{1024, u64{1} << 21U, 64e-6};
  const ScratchFolder folder;
  write_filterbank(file, folder.path / "noise.fil");

  if (bench.gpu() && bench.wants("bursts.gpu")) {
    std::vector<Search> runs(bench.rounds(5));
    for (Search& run : runs) run = search(file, folder.path, "gpu");
    std::ranges::sort(runs, {}, &Search::seconds);
    const Search& run = runs[runs.size() / 2];
    bench.add({"bursts.gpu.whole_process", run.seconds, "s", at_most(1.7, "a twentieth of Heimdall's time")});
    bench.add({"bursts.gpu.memory", run.peak_megabytes, "MB", at_most(4000, "on the host")});
  }
  if (bench.gpu() && bench.wants("bursts.farm") && std::filesystem::exists(farm_program())) {
    for (const u64 ranks : {1, 8})
      bench.add({fmt::format("bursts.farm.{}_on_a_gpu", ranks), beams_in_real_time(file, folder.path, ranks), "beams"});
  }
  if (!bench.wants("bursts.cpu")) return;
  const Search run = search(file, folder.path, "cpu");
  bench.add({"bursts.cpu.speed", file.seconds() / run.seconds, "x real time", at_least(8, "on 16 cores")});
  bench.add({"bursts.cpu.memory", run.peak_megabytes, "MB", at_most(4000, "on the host")});
  bench.add({"bursts.cpu.trials", run.trials, "DMs"});
  bench.add({"bursts.cpu.weakest_pulse", run.weakest_snr, "S/N"});
}

}  // namespace sluice::bench
