#include "sluice/tools/bench/bench.hpp"

#include <fmt/format.h>

#include <fstream>

#include "sluice/kernels/baseline/baseline.hpp"
#include "sluice/pipeline/system/machine.hpp"

namespace sluice::bench {
namespace {

using Json = nlohmann::ordered_json;

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "an unknown processor";
}

}  // namespace

Percentiles percentiles_of(std::vector<double> microseconds) {
  std::ranges::sort(microseconds);
  return {microseconds.at(microseconds.size() / 2), microseconds.at(microseconds.size() * 99 / 100)};
}

Percentiles percentiles_of(const LatencySummary& latency) {
  return {1e6 * seconds_in(latency.p50), 1e6 * seconds_in(latency.p99)};
}

double median(std::vector<double> values) {
  return percentiles_of(std::move(values)).p50;
}

bool Bench::wants(const std::string& name) const {
  return options_.only.empty() || std::ranges::any_of(options_.only, [&](const std::string& wanted) {
           return (name + ".").starts_with(wanted + ".") || wanted.starts_with(name + ".");
         });
}

const Workload& Bench::jets() {
  if (!jets_)
    jets_ = jet_workload(make_events(host_memory(), baseline::kRows, baseline::kColumns, pool_bytes()),
                         {baseline::kWindow});
  return *jets_;
}

void Bench::add(Figure figure) {
  std::string line = fmt::format("{:<46}{:>9.4g} {:<12}", figure.name, figure.value, figure.unit);
  if (const auto& target = figure.target) {
    line += fmt::format("{:<7}{} {:.4g} ({})", figure.meets_target() ? "met" : "MISSED",
                        target->is_least ? ">=" : "<=", target->bound, target->basis);
  }
  options_.print(line.substr(0, line.find_last_not_of(' ') + 1) + "\n");
  figures.push_back(std::move(figure));
}

void Bench::add(const std::string& name, const Percentiles& latency, std::optional<Target> p50,
                std::optional<Target> p99) {
  add({name + ".p50", latency.p50, "us", std::move(p50)});
  add({name + ".p99", latency.p99, "us", std::move(p99)});
}

double Bench::once(const std::string& name, const std::string& unit, const std::function<double()>& measure) {
  if (std::ranges::count(figures, name, &Figure::name) == 0) add({name, measure(), unit});
  return std::ranges::find(figures, name, &Figure::name)->value;
}

Percentiles Bench::once(const std::string& name, const std::function<Percentiles()>& measure) {
  if (std::ranges::count(figures, name + ".p50", &Figure::name) == 0) add(name, measure());
  const auto p50 = std::ranges::find(figures, name + ".p50", &Figure::name);
  return {p50->value, std::next(p50)->value};
}

std::string Bench::hardware() const {
  return fmt::format("{}; {} cores of {}, used as {}", gpu_ ? gpu_->name() : "no GPU", usable_cores(), processor_name(),
                     cpu_->name());
}

std::string Bench::to_json() const {
  Json json{{"version", 1},          {"hardware", hardware()},   {"quick", options_.quick},
            {"seed", options_.seed}, {"figures", Json::array()}, {"crossover", crossover}};
  for (const Figure& figure : figures) {
    Json entry{{"name", figure.name}, {"value", figure.value}, {"unit", figure.unit}};
    if (const auto& target = figure.target) {
      entry["target"] = {{target->is_least ? "at_least" : "at_most", target->bound},
                         {"basis", target->basis},
                         {"met", figure.meets_target()}};
    }
    if (!figure.about.empty()) entry.update({{"case", figure.about}, {"beside", figure.beside}});
    json["figures"].push_back(entry);
  }
  return json.dump(2) + "\n";
}

}  // namespace sluice::bench
