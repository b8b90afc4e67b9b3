#include "sluice/tools/bench/workspace.hpp"

#include <fmt/format.h>

#include <fstream>

#include "sluice/pipeline/system/machine.hpp"
#include "sluice/stages/io/output_file.hpp"

namespace sluice::bench {
namespace {

std::filesystem::path farm_program() {
  return this_program().replace_filename("sluice-farm");
}

// The words for mpirun that keep a farm on this machine, and the launcher's own files in `folder`.
Words launcher_words(u64 ranks, const std::filesystem::path& folder) {
  Words words{"--allow-run-as-root", "--oversubscribe", "--bind-to", "none"};
  for (const auto& [name, value] : {std::pair{"pml", "ob1"},
                                    {"btl", "self,vader"},
                                    {"oob_tcp_if_include", "lo"},
                                    {"orte_tmpdir_base", folder.c_str()}})
    words.insert(words.end(), {"--mca", name, value});
  words.insert(words.end(), {"-n", std::to_string(ranks), farm_program()});
  return words;
}

}  // namespace

bool has_farm_program() {
  return std::filesystem::exists(farm_program());
}

Workspace::Workspace() {
  std::string name = std::filesystem::temp_directory_path() / "sluice-bench-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::runtime_error("cannot make a temporary folder: " + last_system_error());
  folder_ = name;
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

u64 Workspace::room() const {
  return std::min<u64>(available_host_bytes(), std::filesystem::space(folder_).available);
}

void Workspace::write(const std::string& name, std::string_view content) const {
  write_whole_file(path(name), content);
}

void Workspace::write_input(const Samples& samples, u64 laps, const std::string& stages) const {
  const StreamInfo& stream = samples.stream;
  write_pipeline(fmt::format("source: {{type: file, path: input.raw, dtype: {}, shape: [{}]{}}}\nstages: [{}]\n",
                             enum_name(stream.type), fmt::join(stream.frame_shape(), ", "),
                             stream.axes.size() == 3 ? ", axes: [time, row, {name: column, wrap: true}]" : "", stages));
  OutputFile input(path("input.raw"));
  input.begin();
  for (u64 lap = 0; lap < laps; ++lap)
    input.write({reinterpret_cast<const char*>(samples.memory.get()), samples.bytes()});
}

TimedRun Workspace::run(Words words, const std::string& device, u64 ranks) const {
  words.insert(words.end(), {"--output", output(), "--report", "-", "--quiet", "--device", device});
  if (ranks != 0) std::ranges::copy(launcher_words(ranks, folder_), std::inserter(words, words.begin()));
  const Clock::time_point start = Clock::now();
  Child child(words, ranks == 0 ? this_program() : "mpirun");
  const std::string report = child.wait();
  return {seconds_in(Clock::now() - start), child.cpu_seconds, nlohmann::json::parse(report)};
}

TimedRun Workspace::median_run(size_t rounds, const Words& words, const std::string& device) const {
  std::vector<TimedRun> runs(rounds);
  for (TimedRun& one : runs) one = run(words, device);
  std::ranges::sort(runs, {}, &TimedRun::seconds);
  return runs[rounds / 2];
}

std::vector<nlohmann::json> Workspace::candidates() const {
  std::ifstream lines(output());
  std::vector<nlohmann::json> all;
  for (std::string line; std::getline(lines, line);) all.push_back(nlohmann::json::parse(line));
  return all;
}

}  // namespace sluice::bench
