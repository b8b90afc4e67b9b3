// The scan statistic and the loading of points, as whole processes.
#include <fmt/format.h>

#include <random>

#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {
namespace {

class ScanJobs {
 public:
  explicit ScanJobs(Bench& bench) : bench_(bench) {}

  // Poisson counts with a mean of 5, and one cell with far more.
  void measure_grid(u64 side, const std::string& keys, double most_seconds) {
    const std::string name = fmt::format("scan.grid{}", side);
    if (!bench_.wants(name)) return;
    if (bench_.options().quick) side = 20;
    std::poisson_distribution<std::uint16_t> counts(5);
    std::vector<std::uint16_t> map(side * side);
    for (std::uint16_t& count : map) count = counts(random_);
    map[(7 * side) + 9] = 60;
    workspace_.write("map.raw", {reinterpret_cast<const char*>(map.data()), map.size() * sizeof map[0]});
    workspace_.write_pipeline(
        fmt::format("source: {{type: file, path: map.raw, dtype: uint16, shape: [{0}, {0}]}}\n"
                    "stages: [{{type: scan, {1}}}]\n",
                    side, keys));
    const bool on_gpu = bench_.gpu() != nullptr;
    const double wall = time_runs(on_gpu ? "gpu" : "cpu", on_gpu ? 3 : 1);
    if (first_.at("members") != nlohmann::json::parse("[[7,9]]") || first_.at("p_value") != 0.001)
      throw std::runtime_error("the scan did not find its cluster");
    if (!on_gpu) return bench_.add({name + ".cpu", wall, "s"});
    bench_.add({name + ".gpu", wall, "s", at_most(most_seconds, "with 999 replicates")});
    bench_.add({name + ".host_memory", latest_.peak_megabytes() / 1e3, "GB", at_most(4, "at its peak")});
  }

  void measure_new_mexico(const std::filesystem::path& studies) {
    workspace_.write_pipeline("source: {type: simulate}\nstages: [{type: scan, replicates: 9999}]\n");
    const double wall =
        time_runs("cpu", 5, {"--input", studies / "NewMexicoSpaceTimePoisson.prm", "--set=run.threads=1"});
    if (first_.at("observed") != 236) throw std::runtime_error("the scan did not find New Mexico's cluster");
    bench_.add({"scan.new_mexico.one_core", wall, "s", at_most(3.0 / 5, "a fifth of SaTScan's")});
  }

  void measure_points() {
    const u64 points = bench_.options().quick ? 1000 : 1'000'000;
    std::uniform_real_distribution<double> place(0, 99);
    std::string text = "x,y\n";
    u64 in_first_cell = 0;
    for (u64 point = 0; point < points; ++point) {
      const bool is_crowd = point % 10 == 0;
      in_first_cell += is_crowd ? 1 : 0;
      text += fmt::format("{:.6f},{:.6f}\n", is_crowd ? 0.5 : 1 + place(random_), is_crowd ? 0.5 : place(random_));
    }
    workspace_.write("points.csv", text);
    workspace_.write_pipeline(
        "source: {type: file, path: points.csv}\nstages:\n"
        "- {type: bin_points, x: {from: 0, to: 100, bins: 100}, y: {from: 0, to: 100, bins: 100}}\n"
        "- {type: max_find}\n");
    const double wall = time_runs("cpu", 5);
    if (first_.at("value") != in_first_cell) throw std::runtime_error("the points were not all counted");
    bench_.add({"scan.million_points", wall, "s", at_most(0.1, "from text to a grid")});
  }

 private:
  double time_runs(const std::string& device, size_t rounds, Words words = {}) {
    words.insert(words.begin(), {"run", workspace_.pipeline()});
    latest_ = workspace_.median_run(bench_.rounds(rounds), words, device);
    first_ = workspace_.candidates().at(0);
    return latest_.seconds;
  }

  Bench& bench_;
  Workspace workspace_;
  std::mt19937_64 random_{1};
  TimedRun latest_;
  nlohmann::json first_;  // of the latest run's candidates
};

}  // namespace

void measure_scan(Bench& bench) {
  ScanJobs jobs(bench);
  jobs.measure_grid(99, "max_share: 0.5", 1);
  // It takes minutes on a few cores.
  if (bench.gpu()) jobs.measure_grid(1000, "radius: 20", 10);
  if (bench.options().studies && bench.wants("scan.new_mexico")) jobs.measure_new_mexico(*bench.options().studies);
  if (bench.wants("scan.million_points")) jobs.measure_points();
}

}  // namespace sluice::bench
