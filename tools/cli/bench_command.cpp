#include "sluice/pipeline/text/lists.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/bench/bench.hpp"
#include "sluice/tools/cli/common_options.hpp"

namespace sluice::bench {
namespace {

using Group = std::pair<std::string_view, void (*)(Bench&)>;

constexpr auto kGroups = std::to_array<Group>({{"limit", measure_limits},
                                               {"throughput", measure_throughput},
                                               {"latency", measure_latency},
                                               {"transport", measure_transport},
                                               {"network", measure_network},
                                               {"monitor", measure_monitor},
                                               {"cost", measure_costs},
                                               {"file", measure_file},
                                               {"precision", measure_precision},
                                               {"bursts", measure_bursts},
                                               {"carriers", measure_carriers},
                                               {"chirp", measure_chirp},
                                               {"scan", measure_scan},
                                               {"offline", measure_offline},
                                               {"farm", measure_farm},
                                               {"stages", measure_stages},
                                               {"python", measure_python},
                                               {"detectors", measure_detectors},
                                               {"crossover", measure_crossover}});

void measure_groups(const Options& options, bool overwrite) {
  const std::vector<std::string> names = names_of(kGroups, &Group::first);
  for (const std::string& wanted : options.only) {
    const std::string group = wanted.substr(0, wanted.find('.'));
    if (std::ranges::find(names, group) == names.end())
      throw InputError({"--only"}, unknown_name("group", group, names));
  }
  const std::vector<std::string> parts{"gpu", "host", "one_core", "peers", "scipy", "torch", "cupy"};
  for (const std::string& part : options.without) {
    if (std::ranges::count(parts, part) == 0)
      throw InputError({"--without"}, unknown_name("device or peer", part, parts));
  }
  constexpr ResultKind kFigures{"a benchmark's figures", R"(\{\s*"version": ?\d+,\s*"hardware":)"};
  std::optional<ResultFile> json_file;
  if (options.json) json_file.emplace(*options.json, ResultClaim{kFigures, overwrite});

  Bench bench(options);
  print_out(bench.hardware() +
            (options.quick ? "\nA quick run checks results; its inputs fit the cache, so its figures mean little.\n\n"
                           : "\n\n"));
  for (const auto& [name, measure] : kGroups) {
    if (bench.wants(std::string(name))) measure(bench);
  }
  if (bench.figures.empty() && bench.crossover.empty()) {
    throw InputError({"--only"}, std::string("no figure has that name") + (bench.gpu() ? "" : ", or it needs a GPU"));
  }
  if (json_file) json_file->write_whole(bench.to_json());
}

}  // namespace

SLUICE_COMMAND(bench, "Measure this machine's limits, and Sluice against them") {
  Options options{.print = print_out};
  bool overwrite = false;
  std::string subscriber_address;  // how it starts its own subscriber
  Option& only =
      line.add("--only", options.only, "A figure, or the start of its name, as in latency or throughput.host", "NAME");
  only.suggest = [] { return names_of(kGroups, &Group::first); };
  only.takes = Option::Takes::several;
  line.add("--set", options.settings, "Change a key of `run` in every pipeline", "run.KEY=VALUE").takes =
      Option::Takes::several;
  line.add("--json", options.json, "Write the figures here too", "FILE");
  add_overwrite(line, overwrite);
  line.add("--seed", options.seed, "What the group `stages` draws its types, shapes and samples from", "NUMBER");
  line.add("--without", options.without, "What that group is to leave out", "gpu|host|one_core|peers|scipy|torch|cupy")
      .takes = Option::Takes::several;
  line.add("--work-units", options.work_units, "SETI@home's test units, to analyse in place of simulated noise",
           "FOLDER");
  line.add("--studies", options.studies, "SaTScan's sample data, for the New Mexico study", "FOLDER");
  line.add("--quick", options.quick, "Check the results on small inputs");
  line.add("--time-messages", subscriber_address, "");
  line.parse();
  subscriber_address.empty() ? measure_groups(options, overwrite) : print_out(time_messages(subscriber_address));
}

}  // namespace sluice::bench
