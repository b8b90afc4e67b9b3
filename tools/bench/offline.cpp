// Recording, replay and tuning, each as a process of its own, against a plain run on the same cached file.
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/system/machine_memory.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/bench/bench.hpp"
#include "sluice/tools/bench/child.hpp"
#include "sluice/tools/bench/scratch_folder.hpp"

namespace sluice::bench {
namespace {

using Words = std::vector<std::string>;

class OfflineJobs {
 public:
  explicit OfflineJobs(Bench& bench) : bench_(bench) {}

  void write_input(const Workload& workload, const std::string& stages) {
    constexpr u64 kWantedBytes = 5'000'000'000;
    const Samples& samples = *workload.samples;
    const u64 room = std::min<u64>(available_host_bytes(), std::filesystem::space(folder_.path).available) / 5;
    const u64 laps = bench_.options().quick ? 1 : std::max<u64>(std::min(kWantedBytes, room) / samples.bytes(), 1);
    write_whole_file(
        path("pipeline.yaml"),
        fmt::format("source: {{type: file, path: input.raw, dtype: {}, shape: [{}]{}}}\nstages: [{}]\n",
                    enum_name(samples.stream.type), fmt::join(samples.stream.frame_shape(), ", "),
                    samples.stream.axes.size() == 3 ? ", axes: [time, row, {name: column, wrap: true}]" : "", stages));
    OutputFile input(path("input.raw"));
    input.begin();
    for (u64 lap = 0; lap < laps; ++lap)
      input.write({reinterpret_cast<const char*>(samples.memory.get()), samples.bytes()});
    bytes_ = static_cast<double>(laps * samples.bytes());
  }

  void measure_replay(const std::string& device) {
    const Words run{"run", path("pipeline.yaml"), "--output", path("raw.jsonl")};
    const Words replay{"replay", path("input.rec"), "--output", path("replay.jsonl")};
    const auto [raw, replayed] = in_turn([&] { return rate_of(run, device); }, [&] { return rate_of(replay, device); });
    if (fingerprint_of(path("raw.jsonl")) != fingerprint_of(path("replay.jsonl")))
      throw std::runtime_error("a replay gave other candidates");
    bench_.add({"offline.raw." + device, raw, "GB/s"});
    bench_.add({"offline.replay." + device, replayed, "GB/s", at_least(0.95 * raw, "the raw file's, within 5%")});
  }

  void record() {
    const double rate =
        rate_of({"run", path("pipeline.yaml"), "--output", path("raw.jsonl"), "--record", path("input.rec")}, "cpu");
    bench_.add({"offline.record", rate, "GB/s"});
  }

  // The levels rise from the one that the plain run has, at which the sweep must count its candidates.
  void measure_sweep(const std::string& name, const std::string& key, u64 loosest, const std::string& device) {
    const Words run{
        "run", path("pipeline.yaml"), "--output", path("raw.jsonl"), "--set", fmt::format("{}={}", key, loosest)};
    const Words tune{
        "tune",    path("pipeline.yaml"), "--out",  path("tuned"),
        "--count", "candidates",          "--vary", fmt::format("{}={}:{}:1", key, loosest, loosest + 999)};
    const auto [one, swept] = in_turn([&] { return time_of(run, device); }, [&] { return time_of(tune, device); });
    std::ifstream lines(path("raw.jsonl"));
    std::ifstream results(path("tuned/results.csv"));
    std::string row;
    std::getline(std::getline(results, row), row);
    if (!row.starts_with(fmt::format("{},{},", loosest, std::count(std::istreambuf_iterator<char>(lines), {}, '\n'))))
      throw std::runtime_error("a sweep's count is not that of a run");
    bench_.add({fmt::format("offline.{}.{}.one_run", name, device), one, "s"});
    bench_.add(
        {fmt::format("offline.{}.{}.1000_levels", name, device), swept, "s", at_most(1.5 * one, "1.5 times one run")});
  }

 private:
  [[nodiscard]] std::string path(const std::string& name) const { return folder_.path / name; }

  template <class First, class Second>
  [[nodiscard]] std::pair<double, double> in_turn(const First& first, const Second& second) const {
    std::vector<double> firsts;
    std::vector<double> seconds;
    for (size_t round = 0; round < bench_.rounds(5); ++round) {
      firsts.push_back(first());
      seconds.push_back(second());
    }
    return {median(firsts), median(seconds)};
  }

  static std::string run_child(Words words, const std::string& device) {
    words.insert(words.end(), {"--quiet", "--device", device});
    return Child(words).wait();
  }

  // Of the whole process.
  static double time_of(const Words& words, const std::string& device) {
    const Clock::time_point start = Clock::now();
    run_child(words, device);
    return seconds_in(Clock::now() - start);
  }

  // After start-up.
  [[nodiscard]] double rate_of(Words words, const std::string& device) const {
    words.insert(words.end(), {"--report", "-"});
    return bytes_ / nlohmann::json::parse(run_child(words, device))["wall_s"].get<double>() / 1e9;
  }

  Bench& bench_;
  ScratchFolder folder_;
  double bytes_ = 0;
};

}  // namespace

void measure_offline(Bench& bench) {
  const Words devices = bench.gpu() ? Words{"cpu", "hybrid"} : Words{"cpu"};
  OfflineJobs jobs(bench);
  jobs.write_input(bench.jets(), bench.jets().stages);
  jobs.record();
  for (const std::string& device : devices) jobs.measure_replay(device);
  const auto least = static_cast<u64>(std::ranges::min(bench.jets().expected, {}, &Expected::value).value);
  for (const std::string& device : devices) jobs.measure_sweep("jets", "jet5.above", least - 1, device);
  jobs.write_input(bench.spikes(SampleType::int16), "{name: pulse, type: threshold, above: 0}");
  jobs.measure_sweep("pulses", "pulse.above", kSpikeLevel, "cpu");
}

}  // namespace sluice::bench
