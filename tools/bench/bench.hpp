// The benchmark: figures with their targets, and the groups of measurements that give them.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/control/report.hpp"
#include "sluice/tools/bench/workload.hpp"

namespace sluice::bench {

struct Options {
  std::vector<std::string> only;
  std::vector<std::string> settings;  // for every run, as for `sluice run --set`
  std::optional<std::string> json;
  std::vector<std::string> without;  // devices and peers that the group `stages` leaves out
  std::optional<std::string> work_units;
  std::optional<std::string> studies;
  u64 seed = 1;
  bool quick = false;
  void (*print)(std::string_view text) = nullptr;  // takes the figures as they come
};

struct Target {
  double bound;
  bool is_least;  // or else the most that is allowed
  std::string basis;
};

inline Target at_least(double bound, std::string basis) {
  return {bound, true, std::move(basis)};
}

inline Target at_most(double bound, std::string basis) {
  return {bound, false, std::move(basis)};
}

struct Figure {
  std::string name;
  double value;
  std::string unit;
  std::optional<Target> target;
  std::string about{};                     // the case that was drawn
  std::map<std::string, double> beside{};  // its `limit`, and its best peer by name, in the same unit

  [[nodiscard]] bool meets_target() const {
    return !target || (target->is_least ? value >= target->bound : value <= target->bound);
  }
};

struct Percentiles {
  double p50;  // microseconds
  double p99;
};

Percentiles percentiles_of(std::vector<double> microseconds);
Percentiles percentiles_of(const LatencySummary& latency);
double median(std::vector<double> values);

// The median of what `measure` returns in so many calls.
double median_of(size_t rounds, const auto& measure) {
  std::vector<double> values(rounds);
  std::ranges::generate(values, measure);
  return median(std::move(values));
}

// The medians of two measurements that take turns, and turns to go first, so that drift in the machine falls on both.
std::pair<double, double> medians_in_turn(size_t rounds, const auto& first, const auto& second) {
  std::vector<double> firsts;
  std::vector<double> seconds;
  for (size_t call = 0; call < 2 * rounds; ++call)
    (call + 1) % 4 < 2 ? firsts.push_back(first()) : seconds.push_back(second());
  return {median(firsts), median(seconds)};
}

double seconds_for(const auto& work) {
  const Clock::time_point start = Clock::now();
  work();
  return seconds_in(Clock::now() - start);
}

// What the groups of measurements share: devices, inputs and results. Inputs are made on first use.
class Bench {
 public:
  explicit Bench(Options options) : options_(std::move(options)) {}

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const std::shared_ptr<Device>& gpu() const { return gpu_; }
  [[nodiscard]] Device& host_memory() const { return gpu_ ? *gpu_ : *cpu_; }
  [[nodiscard]] u64 pool_bytes() const { return u64{options_.quick ? 8U : 512U} << 20U; }
  [[nodiscard]] Duration run_time() const { return std::chrono::milliseconds(options_.quick ? 20 : 300); }

  // How often to repeat a measurement.
  [[nodiscard]] size_t rounds(size_t usual) const { return options_.quick ? 1 : usual; }
  // Whether --only lets a figure of this name, or any under it, be measured.
  [[nodiscard]] bool wants(const std::string& name) const;
  [[nodiscard]] bool leaves_out(const std::string& name) const {
    return std::ranges::count(options_.without, name) != 0;
  }

  const Workload& jets();

  // Prints it at once, since a whole run takes a while.
  void add(Figure figure);
  void add(const std::string& name, const Percentiles& latency, std::optional<Target> p50 = {},
           std::optional<Target> p99 = {});
  // For limits and baselines: each measures and adds a figure the first time that it is asked for.
  double once(const std::string& name, const std::string& unit, const std::function<double()>& measure);
  Percentiles once(const std::string& name, const std::function<Percentiles()>& measure);

  [[nodiscard]] std::string hardware() const;
  [[nodiscard]] std::string to_json() const;

  std::vector<Figure> figures;
  nlohmann::json crossover = nlohmann::json::array();

 private:
  Options options_;
  std::shared_ptr<Device> cpu_ = open_cpu();
  std::shared_ptr<Device> gpu_ = open_gpu().device;
  std::optional<Workload> jets_;
};

// In GB/s, measured afresh: on a shared host it moves by a fifth within a minute.
double pinned_copy_rate(Bench& bench, const Samples& samples);

// The other limits and baselines. Each is measured once, when it is first wanted.
double device_copy_rate(Bench& bench, const Samples& samples);  // GB/s, read plus written
double core_copy_rate(Bench& bench, const Samples& samples);    // the same
double cpu_baseline_rate(Bench& bench);                         // M events/s
Percentiles cpu_baseline_latency(Bench& bench);
Percentiles plain_hybrid_latency(Bench& bench);
Percentiles bare_resident_latency(Bench& bench);
Percentiles bare_zeromq_latency(Bench& bench);

// The groups.
void measure_limits(Bench& bench);
void measure_throughput(Bench& bench);
void measure_stages(Bench& bench);
void measure_python(Bench& bench);
void measure_detectors(Bench& bench);
void measure_latency(Bench& bench);
void measure_transport(Bench& bench);
void measure_network(Bench& bench);
void measure_monitor(Bench& bench);
void measure_costs(Bench& bench);
void measure_precision(Bench& bench);
void measure_bursts(Bench& bench);
void measure_chirp(Bench& bench);
void measure_carriers(Bench& bench);
void measure_scan(Bench& bench);
void measure_file(Bench& bench);
void measure_offline(Bench& bench);
void measure_farm(Bench& bench);
void measure_crossover(Bench& bench);

// The other process of measure_transport. Returns the line for it to print.
std::string time_messages(const std::string& address);

}  // namespace sluice::bench
