// The shipped drift search as a process of its own, on 16 of Breakthrough Listen's finest spectra.
#include <fmt/format.h>

#include <future>

#include "sluice/config/ready_made.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/stages/sinks/dump/filterbank_header.hpp"
#include "sluice/stages/sources/simulation.hpp"
#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {
namespace {

// A SIGPROC file in which every coarse channel has the same noise and the same carriers.
class CarrierFile {
 public:
  CarrierFile(u64 fine_channels, u64 coarse_channels) : coarse_channels_(coarse_channels) {
    const StreamInfo coarse = spectra_of(fine_channels);
    SimulationSettings settings{.baseline = 100, .noise = 10};
    for (size_t tone = 0; tone < kDrifts.size(); ++tone) {
      const double megahertz = coarse.axes[1].coordinate->at(fine_channels * ((2 * tone) + 1) / 7);
      settings.tones.emplace_back(DriftingTone::Settings{megahertz, kDrifts[tone], kToneSnr}, coarse, settings.noise);
    }
    std::string bytes(kFrames * coarse.frame_bytes(), 0);
    std::vector<Injection> none;
    Simulation(coarse, settings).generate(std::as_writable_bytes(std::span(bytes)), none, lone_thread());

    OutputFile output(workspace_.path("spectra.fil"));
    output.begin();
    output.write(dumps::FilterbankHeader(spectra_of(fine_channels * coarse_channels), 0).bytes);
    for (u64 row = 0; row < kFrames * coarse_channels; ++row)
      output.write(std::string_view(bytes).substr(row / coarse_channels * coarse.frame_bytes(), coarse.frame_bytes()));
  }

  // Throws unless it finds each carrier once, and nothing else.
  [[nodiscard]] TimedRun search(const std::string& device, size_t rounds, Words words = {}) const {
    words.insert(words.begin(), {"run", find_ready_made("drift"), "--input", workspace_.path("spectra.fil")});
    TimedRun run = workspace_.median_run(rounds, words, device);
    const std::vector<nlohmann::json> found = workspace_.candidates();
    if (found.size() != coarse_channels_ * kDrifts.size())
      throw std::runtime_error(
          fmt::format("the drift search found {} carriers in {} coarse channels", found.size(), coarse_channels_));
    for (size_t index = 0; index < found.size(); ++index) {
      if (std::abs(found[index]["coord"]["drift"].get<double>() - kDrifts[index % kDrifts.size()]) > 0.1)
        throw std::runtime_error("the drift search found what was not injected: " + found[index].dump());
    }
    return run;
  }

  // With the process's CUDA context. It is watched in a run of its own, since watching slows it.
  [[nodiscard]] double gpu_megabytes(const Device& gpu) const {
    const u64 before = gpu.free_bytes();
    u64 least = before;
    std::future<TimedRun> run = std::async(std::launch::async, [&] { return search("gpu", 1); });
    while (run.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready)
      least = std::min(least, gpu.free_bytes());
    run.get();
    return static_cast<double>(before - least) / 1e6;
  }

 private:
  static constexpr u64 kFrames = 16;
  static constexpr std::array kDrifts{0.0, -0.4, 3.5};
  static constexpr double kToneSnr = 100;

  static StreamInfo spectra_of(u64 channels) {
    StreamInfo stream = StreamInfo::of_shape(SampleType::float32, {channels}, kFrames);
    stream.axes[0].coordinate = Coordinate{0, 18.253611008, "s"};
    stream.axes[1].name = "freq";
    stream.axes[1].coordinate = Coordinate{8421, -2.7939677238464355e-6, "MHz"};
    return stream;
  }

  Workspace workspace_;
  u64 coarse_channels_;
};

}  // namespace

void measure_carriers(Bench& bench) {
  constexpr double kGibibyte = 1073.7;  // in MB
  const u64 fine_channels = bench.options().quick ? 8192 : u64{1} << 20U;
  for (const auto& [coarse_channels, seconds] : {std::pair{u64{16}, 0.6}, {u64{64}, 2.0}}) {
    const std::string name = fmt::format("carriers.gpu.{}_coarse", coarse_channels);
    if (!bench.gpu() || !bench.wants(name)) continue;
    const CarrierFile file(fine_channels, coarse_channels);
    const TimedRun run = file.search("gpu", bench.rounds(5));
    bench.add({name + ".whole_process", run.seconds, "s", at_most(seconds, "half of seticore's time")});
    bench.add({name + ".after_start_up", run.seconds_after_start_up(), "s"});
    bench.add({name + ".host_memory", run.peak_megabytes(), "MB", at_most(kGibibyte, "1 GiB")});
    bench.add({name + ".gpu_memory", file.gpu_megabytes(*bench.gpu()), "MB", at_most(kGibibyte, "1 GiB")});
  }
  if (!bench.wants("carriers.one_core")) return;
  const TimedRun run = CarrierFile(fine_channels, 1).search("cpu", bench.rounds(3), {"--set=run.threads=1"});
  bench.add({"carriers.one_core.whole_process", run.seconds, "s"});
  bench.add({"carriers.one_core.host_memory", run.peak_megabytes(), "MB", at_most(kGibibyte, "1 GiB")});
}

}  // namespace sluice::bench
