// The scan statistic and the loading of points, as whole processes.
#include <fmt/format.h>

#include <random>

#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {
namespace {

// Poisson counts with a mean of 5, and one cell with far more.
void measure_grid(Bench& bench, u64 side, const std::string& keys, double most_seconds) {
  const std::string name = fmt::format("scan.grid{}", side);
  if (!bench.wants(name)) return;
  if (bench.options().quick) side = 20;
  std::mt19937_64 random(1);
  std::poisson_distribution<std::uint16_t> counts(5);
  std::vector<std::uint16_t> map(side * side);
  for (std::uint16_t& count : map) count = counts(random);
  map[(7 * side) + 9] = 60;
  const Workspace workspace;
  workspace.write("map.raw", {reinterpret_cast<const char*>(map.data()), map.size() * sizeof map[0]});
  workspace.write_pipeline(
      fmt::format("source: {{type: file, path: map.raw, dtype: uint16, shape: [{0}, {0}]}}\n"
                  "stages: [{{type: scan, {1}}}]\n",
                  side, keys));
  const bool on_gpu = bench.gpu() != nullptr;
  const TimedRun run =
      workspace.median_run(bench.rounds(on_gpu ? 3 : 1), {"run", workspace.pipeline()}, on_gpu ? "gpu" : "cpu");
  const nlohmann::json first = workspace.candidates().at(0);
  if (first.at("members") != nlohmann::json::parse("[[7,9]]") || first.at("p_value") != 0.001)
    throw std::runtime_error("the scan did not find its cluster");
  if (!on_gpu) return bench.add({name + ".cpu", run.seconds, "s"});
  bench.add({name + ".gpu", run.seconds, "s", at_most(most_seconds, "with 999 replicates")});
  bench.add({name + ".host_memory", run.peak_megabytes() / 1e3, "GB", at_most(4, "at its peak")});
}

void measure_new_mexico(Bench& bench, const std::filesystem::path& studies) {
  const Workspace workspace;
  workspace.write_pipeline("source: {type: simulate}\nstages: [{type: scan, replicates: 9999}]\n");
  const Words words{"run", workspace.pipeline(), "--input", studies / "NewMexicoSpaceTimePoisson.prm",
                    "--set=run.threads=1"};
  const double wall = workspace.median_run(bench.rounds(5), words, "cpu").seconds;
  if (workspace.candidates().at(0).at("observed") != 236)
    throw std::runtime_error("the scan did not find New Mexico's cluster");
  bench.add({"scan.new_mexico.one_core", wall, "s", at_most(3.0 / 5, "a fifth of SaTScan's")});
}

void measure_points(Bench& bench) {
  const u64 points = bench.options().quick ? 1000 : 1'000'000;
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> place(0, 99);
  std::string text = "x,y\n";
  u64 in_first_cell = 0;
  for (u64 point = 0; point < points; ++point) {
    const bool is_crowd = point % 10 == 0;
    in_first_cell += is_crowd ? 1 : 0;
    text += fmt::format("{:.6f},{:.6f}\n", is_crowd ? 0.5 : 1 + place(random), is_crowd ? 0.5 : place(random));
  }
  const Workspace workspace;
  workspace.write("points.csv", text);
  workspace.write_pipeline(
      "source: {type: file, path: points.csv}\nstages:\n"
      "- {type: bin_points, x: {from: 0, to: 100, bins: 100}, y: {from: 0, to: 100, bins: 100}}\n"
      "- {type: max_find}\n");
  const double wall = workspace.median_run(bench.rounds(5), {"run", workspace.pipeline()}, "cpu").seconds;
  if (workspace.candidates().at(0).at("value") != in_first_cell)
    throw std::runtime_error("the points were not all counted");
  bench.add({"scan.million_points", wall, "s", at_most(0.1, "from text to a grid")});
}

}  // namespace

void measure_scan(Bench& bench) {
  measure_grid(bench, 99, "max_share: 0.5", 1);
  // It takes minutes on a few cores.
  if (bench.gpu()) measure_grid(bench, 1000, "radius: 20", 10);
  if (bench.options().studies && bench.wants("scan.new_mexico")) measure_new_mexico(bench, *bench.options().studies);
  if (bench.wants("scan.million_points")) measure_points(bench);
}

}  // namespace sluice::bench
