#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/bench/bench.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"

namespace sluice::bench {
namespace {

struct Group {
  std::string name;
  void (*measure)(Bench&);
};

const std::vector<Group>& groups() {
  static const std::vector<Group> all{{"limit", measure_limits},       {"throughput", measure_throughput},
                                      {"latency", measure_latency},    {"transport", measure_transport},
                                      {"network", measure_network},    {"monitor", measure_monitor},
                                      {"cost", measure_costs},         {"file", measure_file},
                                      {"spectra", measure_spectra},    {"bursts", measure_bursts},
                                      {"chirp", measure_chirp},        {"scan", measure_scan},
                                      {"offline", measure_offline},    {"farm", measure_farm},
                                      {"crossover", measure_crossover}};
  return all;
}

std::vector<std::string> group_names() {
  std::vector<std::string> names;
  for (const Group& group : groups()) names.push_back(group.name);
  return names;
}

void measure_groups(const Options& options, bool overwrite) {
  const std::vector<std::string> names = group_names();
  for (const std::string& wanted : options.only) {
    const std::string group = wanted.substr(0, wanted.find('.'));
    if (std::ranges::find(names, group) == names.end())
      throw InputError({"--only"}, unknown_name("group", group, names));
  }
  constexpr ResultKind kFigures{"a benchmark's figures", R"(\{\s*"version": ?\d+,\s*"hardware":)"};
  std::optional<ResultFile> json_file;
  if (options.json) json_file.emplace(*options.json, ResultClaim{kFigures, overwrite});

  Bench bench(options);
  print_out(bench.hardware() +
            (options.quick ? "\nA quick run checks results; its inputs fit the cache, so its figures mean little.\n\n"
                           : "\n\n"));
  for (const Group& group : groups()) {
    if (bench.wants(group.name)) group.measure(bench);
  }
  if (bench.figures.empty() && bench.crossover.empty()) {
    throw InputError({"--only"}, std::string("no figure has that name") + (bench.gpu() ? "" : ", or it needs a GPU"));
  }
  if (json_file) json_file->write_whole(bench.to_json());
}

class BenchCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {.name = "--only",
         .target = &options_.only,
         .help = "A figure, or the start of its name, as in latency or throughput.host",
         .type_name = "NAME",
         .suggest = group_names,
         .takes_several = true},
        {.name = "--set",
         .target = &options_.settings,
         .help = "Change a key of `run` in every pipeline",
         .type_name = "run.KEY=VALUE",
         .takes_several = true},
        {"--json", &options_.json, "Write the figures here too", "FILE"},
        overwrite_option(overwrite_),
        {"--peers", &options_.peers, "What tools/scripts/peers.py measured, for the targets that depend on it", "FILE"},
        {"--work-units", &options_.work_units, "SETI@home's test units, to analyse in place of simulated noise",
         "FOLDER"},
        {"--studies", &options_.studies, "SaTScan's sample data, for the New Mexico study", "FOLDER"},
        {"--quick", &options_.quick, "Check the results on small inputs"},
        {.name = "--time-messages", .target = &subscriber_address_, .hidden = true}};
  }

  int run() override {
    subscriber_address_.empty() ? measure_groups(options_, overwrite_) : print_out(time_messages(subscriber_address_));
    return kExitDone;
  }

 private:
  Options options_{.print = print_out};
  bool overwrite_ = false;
  std::string subscriber_address_;  // how it starts its own subscriber
};

const CommandRegistration<BenchCommand> kRegistration("bench",
                                                      "Measure this machine's limits, and Sluice against them");

}  // namespace
}  // namespace sluice::bench
