// The shipped burst search as a process of its own, on a SIGPROC file of noise with three pulses.
#include <fmt/format.h>

#include <thread>

#include "sluice/config/ready_made.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/stages/sinks/dump/filterbank_header.hpp"
#include "sluice/stages/sources/simulation.hpp"
#include "sluice/tools/bench/workspace.hpp"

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
  TimedRun run;
  double trials = 0;
  double weakest_snr = 2 * kSnr;
};

// Throws unless it finds each pulse once, and nothing else.
Search search(const Filterbank& file, const Workspace& workspace, const std::string& device, size_t rounds = 1) {
  Search result{
      workspace.median_run(rounds, {"run", find_ready_made("frb"), "--input", workspace.path("noise.fil")}, device)};
  size_t found = 0;
  for (const nlohmann::json& burst : workspace.candidates()) {
    if (burst["value"] <= kNoiseSnr) continue;
    if (found == kDms.size() ||
        std::abs(burst["coord"]["time"].get<double>() - file.time_of(found)) > 32 * file.frame_seconds ||
        std::abs((burst["coord"]["dm"].get<double>() / kDms[found]) - 1) > 0.05)
      throw std::runtime_error("the burst search found what was not injected: " + burst.dump());
    result.weakest_snr = std::min(result.weakest_snr, burst["value"].get<double>());
    ++found;
  }
  if (found != kDms.size()) throw std::runtime_error("the burst search missed an injected pulse");
  for (const auto& stage : result.run.report["stages"]) result.trials += stage.value("trials", 0.0);
  return result;
}

// Each rank searches the file as a beam of its own. Returns the beams that the GPU could keep up with.
double beams_in_real_time(const Filterbank& file, const Workspace& workspace, u64 ranks) {
  const TimedRun run = workspace.run(
      {"run", find_ready_made("frb"), "--input", workspace.path("noise.fil"), "--set=farm.inputs=own"}, "gpu", ranks);
  u64 found = 0;
  for (const nlohmann::json& burst : workspace.candidates()) found += burst["value"] > kNoiseSnr ? 1 : 0;
  if (found != ranks * kDms.size()) throw std::runtime_error("the beams did not each give their pulses");
  return static_cast<double>(ranks) * file.seconds() / run.seconds_after_start_up();
}

}  // namespace

void measure_bursts(Bench& bench) {
  const Filterbank file = bench.options().quick ? Filterbank{64, 16384, 1e-3} : Filterbank{1024, u64{1} << 21U, 64e-6};
  const Workspace workspace;
  write_filterbank(file, workspace.path("noise.fil"));

  if (bench.gpu() && bench.wants("bursts.gpu")) {
    const TimedRun run = search(file, workspace, "gpu", bench.rounds(5)).run;
    bench.add({"bursts.gpu.whole_process", run.seconds, "s", at_most(1.7, "a twentieth of Heimdall's time")});
    bench.add({"bursts.gpu.memory", run.peak_megabytes(), "MB", at_most(4000, "on the host")});
  }
  if (bench.gpu() && bench.wants("bursts.farm") && has_farm_program()) {
    for (const u64 ranks : {1, 8})
      bench.add({fmt::format("bursts.farm.{}_on_a_gpu", ranks), beams_in_real_time(file, workspace, ranks), "beams"});
  }
  if (!bench.wants("bursts.cpu")) return;
  const auto [run, trials, weakest_snr] = search(file, workspace, "cpu");
  bench.add({"bursts.cpu.speed", file.seconds() / run.seconds, "x real time", at_least(8, "on 16 cores")});
  bench.add({"bursts.cpu.memory", run.peak_megabytes(), "MB", at_most(4000, "on the host")});
  bench.add({"bursts.cpu.trials", trials, "DMs"});
  bench.add({"bursts.cpu.weakest_pulse", weakest_snr, "S/N"});
}

}  // namespace sluice::bench
