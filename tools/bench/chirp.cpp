// The shipped SETI@home analysis, as a whole process.
#include <fmt/format.h>

#include "sluice/config/ready_made.hpp"
#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {
namespace {

// A published work unit, and the settings that give simulated noise its schedule.
struct WorkUnit {
  std::string file;
  std::vector<std::string> settings;
  u64 pairs;
};

TimedRun analyse_unit(const Options& options, const WorkUnit& unit, const std::string& device, Words words = {},
                      size_t rounds = 1) {
  words.insert(words.begin(), {"run", find_ready_made("setiathome")});
  if (options.quick) {
    words.insert(words.end(), {"--set=search.span=16384"});
  } else if (options.work_units) {
    words.insert(words.end(), {"--input", std::filesystem::path(*options.work_units) / unit.file});
  } else {
    words.emplace_back("--set=source.frames=1048576");
    for (const std::string& setting : unit.settings) words.push_back("--set=search." + setting);
  }
  TimedRun run = Workspace().median_run(rounds, words, device);
  const nlohmann::json search = run.report["stages"].back();
  if (search["pairs_searched"] != (options.quick ? search["pairs"].get<u64>() : unit.pairs))
    throw std::runtime_error(fmt::format("the analysis of {} did not search the pairs that it should", unit.file));
  return run;
}

}  // namespace

void measure_chirp(Bench& bench) {
  const WorkUnit production{
      "16dc18ab.471.25016.10.37.208.wu", {"true_angle_range=0.438108", "beam_width=0.0500165"}, 193473};
  const WorkUnit pg0444{
      "PG0444_v8.wu",
      {"true_angle_range=0.444184", "beam_width=0.0500288", "chirp_limit=[3,10]", "chirp_resolution=0.333"},
      9609};
  if (bench.gpu() && bench.wants("chirp.production")) {
    const TimedRun run = analyse_unit(bench.options(), production, "gpu", {}, bench.rounds(3));
    bench.add({"chirp.production.gpu", run.seconds, "s", at_most(10, "of 107 s of signal")});
    bench.add({"chirp.production.share_of_a_core", 100 * run.cpu_seconds / run.seconds, "%",
               at_most(25, "with wait: sleep")});
  }
  if (bench.wants("chirp.pg0444.one_core"))
    bench.add({"chirp.pg0444.one_core", analyse_unit(bench.options(), pg0444, "cpu", {"--set=run.threads=1"}).seconds,
               "s", at_most(227.0 / 3, "a third of the original client's on an EPYC core")});
  if (bench.wants("chirp.pg0444.all_cores"))
    bench.add({"chirp.pg0444.all_cores", analyse_unit(bench.options(), pg0444, "cpu").seconds, "s"});
}

}  // namespace sluice::bench
