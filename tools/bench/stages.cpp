// Every transform and detector, and pipelines of them, against the hardware's limits and the best of the peers.
#include <fmt/format.h>

#include "sluice/kernels/device/grid.hpp"
#include "sluice/tools/bench/drive.hpp"
#include "sluice/tools/bench/stage_cases.hpp"
#include "sluice/tools/bench/workspace.hpp"
#include "sluice/tools/common/stream_tap.hpp"
#include "sluice/tools/common/wording.hpp"

namespace sluice::bench {
namespace {

constexpr u64 kCheckedBytes = u64{4} << 20U;
constexpr double kTimesPeer = 2;
constexpr const char* kPeersLibraries =
#include "peers/libraries.inc"
    ;
constexpr const char* kPeersWays =
#include "peers/ways.inc"
    ;
constexpr const char* kPeersContest =
#include "peers/contest.inc"
    ;

// What a case gives for the frames that are checked.
struct Answer {
  StreamInfo stream;  // after the transforms
  u64 first_frame = 0;
  u64 stride = 1;
  std::string samples;
  std::vector<u64> places;  // of the candidates, among those samples
  std::vector<i128> fields;

  void keep(const StreamInfo& given, const Window& window) {
    if (samples.empty()) std::tie(stream, first_frame) = std::tie(given, window.first);
    samples.append(reinterpret_cast<const char*>(window.samples), window.frames * stream.frame_bytes());
  }
  [[nodiscard]] u64 values() const { return samples.size() / size_of(stream.type); }
  [[nodiscard]] double at(u64 value) const {
    return AnySamples{stream.type, reinterpret_cast<const std::byte*>(samples.data())}.at<double>(value);
  }
  // Of some of the values, spread over all.
  [[nodiscard]] double mean_of(const auto& term) const {
    double sum = 0;
    double terms = 0;
    for (u64 value = 0; value < values(); value += (values() >> 16U) | 1U, ++terms) sum += term(value);
    return sum / terms;
  }
};

class StageBench {
 public:
  explicit StageBench(Bench& bench) : bench_(bench) {
    if (!bench.leaves_out("peers")) start_peers();
  }

  void measure(const StageCase& drawn) {
    case_ = drawn;
    bench_.options().print(fmt::format("{}: {}\n", case_.name, case_.description));
    checked_frames_ = fill_with_noise(*pool_, case_.stream, kCheckedBytes, pool_bytes_, case_.seed);
    const Answer answer = check();
    const nlohmann::json peers = ask_peers(answer);
    const double written = case_.detector.empty() ? static_cast<double>(answer.stream.frame_bytes()) : 0;
    const double moved = 1 + (written / static_cast<double>(answer.stride * case_.stream.frame_bytes()));
    if (wants("gpu")) {
      const double limit = device_copy_rate(bench_, *pool_) / moved;
      add("gpu", rate({"device: gpu, slots: 4", Feed::from_device, 0.2}), limit, case_.bounds.copy, peers);
    }
    if (wants("host")) {
      const double limit = pinned_copy_rate(bench_, *pool_);
      add("host", rate({"device: gpu", Feed::from_host, 0.4}), limit, case_.bounds.link, peers);
    }
    if (wants("one_core")) {
      const double limit = core_copy_rate(bench_, *pool_) / moved;
      add("one_core", rate({"device: cpu, threads: 1, slots: 2", Feed::from_host, 0.3}), limit, 0, peers);
    }
  }

 private:
  [[nodiscard]] bool wants(const std::string& place) const {
    return (place == "one_core" || (bench_.gpu() && case_.bounds.has_gpu)) &&
           (place != "host" || case_.bounds.link != 0) && !bench_.leaves_out(place) &&
           bench_.wants(case_.name + "." + place);
  }

  // The script first names the libraries that it has, or says nothing if it cannot run.
  void start_peers() {
    workspace_.write("libraries.py", kPeersLibraries);
    workspace_.write("ways.py", kPeersWays);
    workspace_.write("contest.py", kPeersContest);
    Words words{"python3", workspace_.path("contest.py")};
    std::ranges::copy(bench_.options().without, std::back_inserter(words));
    const std::string libraries = peers_.emplace(words, "env").read_line();
    bench_.options().print(fmt::format("Peers: {}\n", libraries.empty() ? "none, for want of NumPy" : libraries));
    if (libraries.empty()) peers_.reset();
  }

  // A probe takes the detector's place if there is an answer to fill, or no detector.
  [[nodiscard]] Driven run(Drive how, Answer* answer = nullptr) const {
    if (answer == nullptr && !case_.detector.empty())
      return drive(bench_, {pool_, case_.transforms + case_.detector}, how);
    auto tap = std::make_unique<StreamTap>();
    if (answer != nullptr) tap->use = std::bind_front(&Answer::keep, answer);
    how.amend = [&](PipelineSpec& spec) { spec.stages.back().component = std::move(tap); };
    const std::string probe =
        fmt::format("{{name: probe, type: local_max{}}}", answer != nullptr ? ", device: cpu" : "");
    return drive(bench_, {pool_, case_.transforms + probe}, how);
  }

  Answer answer_on(const std::string& device) {
    Answer answer;
    Drive how{.run_keys = "device: " + device, .frames = checked_frames_};
    answer.stride = run(how, &answer).stride;
    if (answer.samples.empty()) throw std::runtime_error(case_.name + " has too few frames to be checked");
    if (case_.detector.empty()) return answer;
    const double mean = answer.mean_of([&](u64 value) { return answer.at(value); });
    const double variance = answer.mean_of([&](u64 value) { return std::pow(answer.at(value) - mean, 2); });
    case_.detector = with_levels(case_.detector, mean, std::sqrt(variance), !is_float(answer.stream.type));
    how.amend = [](PipelineSpec& spec) { spec.stages.back().settings.publish = true; };
    how.watch = [&](const CandidateBatch& batch) {
      for (const Candidate& found : batch.candidates) {
        answer.places.push_back(((found.frame - answer.first_frame) * answer.stream.cells()) + found.cell);
        answer.fields.push_back(batch.fields[found.first_field].integer);
      }
    };
    std::ignore = run(how);
    return answer;
  }

  // Returns the CPU's answer, once the GPU has given the same. Their FFTs differ in the last bits.
  Answer check() {
    Answer cpu = answer_on("cpu");
    if (!wants("gpu") && !wants("host")) return cpu;
    const Answer gpu = answer_on("gpu");
    const auto is_near = [&] {
      return gpu.samples.size() == cpu.samples.size() && cpu.mean_of([&](u64 value) {
        return std::abs(gpu.at(value) - cpu.at(value));
      }) <= 1e-4 * cpu.mean_of([&](u64 value) { return std::abs(cpu.at(value)); });
    };
    const bool has_fft = std::ranges::any_of(std::array{"spectrum", "smooth", "fft"}, [&](const char* word) {
      return case_.transforms.find(word) != std::string::npos;
    });
    if (has_fft ? !is_near()
                : std::tie(gpu.samples, gpu.places, gpu.fields) != std::tie(cpu.samples, cpu.places, cpu.fields))
      throw std::runtime_error(case_.name + ": the GPU and the CPU give different results");
    return cpu;
  }

  nlohmann::json pass_to_peers(const std::string& name, const StreamInfo& stream, std::string_view bytes) const {
    workspace_.write(name, bytes);
    nlohmann::json array{{"path", workspace_.path(name)},
                         {"dtype", name_of(stream.type)},
                         {"complex", stream.complex},
                         {"bits", stream.packing ? stream.packing->bits : 0},
                         {"shape", stream.frame_shape()}};
    for (const Axis& axis : stream.axes) array["axes"].push_back(axis.name);
    return array;
  }

  // For `gpu` and `one_core`, the best peer's `rate` and `name`. Throws if NumPy or SciPy has another answer.
  nlohmann::json ask_peers(const Answer& answer) {
    if (!peers_) return {};
    const std::string_view input(reinterpret_cast<const char*>(pool_->memory.get()),
                                 checked_frames_ * case_.stream.frame_bytes());
    peers_->write_line(nlohmann::json{{"input", pass_to_peers("input", case_.stream, input)},
                                      {"transforms", case_.transforms},
                                      {"output", pass_to_peers("output", answer.stream, answer.samples)},
                                      {"detector", case_.detector},
                                      {"places", answer.places},
                                      {"gpu", wants("gpu")},
                                      {"one_core", wants("one_core")}}
                           .dump());
    const std::string reply = peers_->read_line();
    if (!reply.starts_with('{'))
      throw std::runtime_error(fmt::format("{}: {}", case_.name, reply.empty() ? "the peers' script failed" : reply));
    return nlohmann::json::parse(reply);
  }

  // GB/s of input. A detector's own clock adds up its two halves, which overlap, so the wall clock may be less.
  [[nodiscard]] double rate(const Drive& how) const {
    const Driven driven = run(how);
    double own = 0;
    for (const StageReport& stage : driven.report.stages)
      own += stage.name == "probe" ? 0
                                   : seconds_in(stage.latency.total) / static_cast<double>(1 + stage.fused_with.size());
    double seconds = seconds_in(driven.report.wall);
    if (case_.bounds.link == 0) seconds = std::min(seconds, own);
    if (driven.report.form == Form::cpu) seconds = std::min(seconds, driven.cpu_seconds);  // the core may be shared
    return static_cast<double>(driven.report.frames.processed * driven.report.frame_bytes) / seconds / 1e9;
  }

  // The stricter of the two targets counts.
  void add(const std::string& place, double rate, double limit, int percent, const nlohmann::json& peers) {
    Figure figure{case_.name + "." + place, rate, "GB/s", {}, case_.description, {{"limit", limit}}};
    if (percent != 0) figure.target = at_least(limit * percent / 100, fmt::format("{}% of the limit", percent));
    if (peers.contains(place)) {
      const double bound = kTimesPeer * (figure.beside[peers[place]["name"]] = peers[place]["rate"]);
      if (bound > limit * percent / 100)
        figure.target = at_least(bound, "twice " + peers[place]["name"].get<std::string>() +
                                            (bound > limit ? ", which is over the limit" : ""));
    }
    bench_.add(std::move(figure));
  }

  Bench& bench_;
  Workspace workspace_;
  std::optional<Child> peers_;
  u64 pool_bytes_ = bench_.pool_bytes() / 2;
  std::shared_ptr<Samples> pool_ =
      std::make_shared<Samples>(Samples{{}, bench_.host_memory().allocate_shared(pool_bytes_)});
  StageCase case_;
  u64 checked_frames_ = 0;
};

std::string list_worst_first(std::vector<Figure> figures) {
  std::erase_if(figures, [](const Figure& figure) { return figure.about.empty(); });
  const auto of_target = [](const Figure& figure) {
    return figure.target ? figure.value / figure.target->bound : HUGE_VAL;
  };
  std::ranges::stable_sort(figures, {}, of_target);
  std::vector<std::vector<std::string>> table{
      {"Worst first", "best peer", "its GB/s", "GB/s", "of limit", "of target"}};
  for (Figure& figure : figures) {
    const double limit = figure.beside.extract("limit").mapped();
    const auto peer = figure.beside.begin();
    table.push_back({figure.name, figure.beside.empty() ? "" : peer->first,
                     figure.beside.empty() ? "" : fmt::format("{:.3g}", peer->second),
                     fmt::format("{:.4g}", figure.value), fmt::format("{:.1f}%", 100 * figure.value / limit),
                     figure.target ? fmt::format("{:.0f}%", 100 * of_target(figure)) : ""});
  }
  return "\n" + format_table(table, 2) + "\n";
}

}  // namespace

void measure_stages(Bench& bench) {
  std::vector<StageCase> cases = draw_cases(bench.options().seed, std::bind_front(&Bench::wants, &bench));
  const auto stage_of = [](const StageCase& drawn) { return drawn.name.substr(0, drawn.name.rfind('.')); };
  if (bench.options().quick) cases.erase(std::ranges::unique(cases, {}, stage_of).begin(), cases.end());
  if (cases.empty()) return;
  StageBench stages(bench);
  for (const StageCase& drawn : cases) stages.measure(drawn);
  bench.options().print(list_worst_first(bench.figures));
}

}  // namespace sluice::bench
