// A temporary folder, and the runs of `sluice` and `sluice-farm` that are timed in it as whole processes.
#pragma once

#include "sluice/tools/bench/bench.hpp"
#include "sluice/tools/bench/child.hpp"

namespace sluice::bench {

using Words = std::vector<std::string>;

struct TimedRun {
  double seconds = 0;  // of the whole process
  double cpu_seconds = 0;
  nlohmann::json report;

  [[nodiscard]] double seconds_after_start_up() const { return report.at("wall_s"); }
  [[nodiscard]] double peak_megabytes() const { return report.at("peak_memory_bytes").get<double>() / 1e6; }
};

bool has_farm_program();

class Workspace : Immovable {
 public:
  Workspace();
  ~Workspace();

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }
  [[nodiscard]] std::string pipeline() const { return path("pipeline.yaml"); }
  [[nodiscard]] std::string output() const { return path("out.jsonl"); }
  // The bytes that both the folder and the page cache can hold.
  [[nodiscard]] u64 room() const;

  void write(const std::string& name, std::string_view content) const;
  void write_pipeline(std::string_view text) const { write("pipeline.yaml", text); }
  // Writes a file of so many laps of the samples, and a pipeline that reads it.
  void write_input(const Samples& samples, u64 laps, const std::string& stages) const;

  // Runs `sluice` with these words, or `sluice-farm` on this machine if there are `ranks`. Throws if it fails.
  TimedRun run(Words words, const std::string& device, u64 ranks = 0) const;  // NOLINT(modernize-use-nodiscard)
  // Of so many runs, the one that takes the median time.
  [[nodiscard]] TimedRun median_run(size_t rounds, const Words& words, const std::string& device) const;
  // What the latest run wrote to output().
  [[nodiscard]] std::vector<nlohmann::json> candidates() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace sluice::bench
