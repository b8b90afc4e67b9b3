// A pipeline whose settings have been read, but not yet checked against each other or the data.
#pragma once

#include "sluice/pipeline/latency.hpp"
#include "sluice/pipeline/pointing.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/system/waiting.hpp"

namespace sluice {

struct Plan;

enum class DeviceChoice : std::uint8_t { automatic, cpu, gpu, hybrid };
constexpr auto enum_names(DeviceChoice /*tag*/) {
  return std::array<std::string_view, 4>{"auto", "cpu", "gpu", "hybrid"};
}

enum class OnGap : std::uint8_t { cut, mask };
constexpr auto enum_names(OnGap /*tag*/) {
  return std::array<std::string_view, 2>{"cut", "mask"};
}

struct RunSettings {
  DeviceChoice device = DeviceChoice::automatic;
  std::optional<u64> block;
  std::optional<Duration> budget;
  OnMiss on_miss = OnMiss::warn;
  OnGap on_gap = OnGap::cut;
  u64 slots = 8;
  u64 in_flight = 3;
  std::optional<bool> fuse;
  Wait wait = Wait::adaptive;
  std::optional<u64> threads;
  std::vector<u64> cores;
  bool graphs = true;
  bool timing = true;
  bool annotate = false;
  bool overwrite = false;
  std::string monitor;
  std::string control;
  std::filesystem::path control_key;
  std::vector<std::filesystem::path> control_clients;
  // These two have no key.
  bool fuses_steps = true;       // false to go on from a checkpoint that has neither steps nor int32_bits
  bool replays_changes = false;  // keys may change although nobody controls the run

  enum Thread : std::uint8_t { executor, source, publisher, first_helper };  // their places in `cores`
  [[nodiscard]] std::span<const u64> helper_cores() const {
    return std::span(cores).subspan(std::min<size_t>(cores.size(), first_helper));
  }

  void declare(Parameters& parameters);
};

enum class FarmInputs : std::uint8_t { automatic, own, shared };
constexpr auto enum_names(FarmInputs /*tag*/) {
  return std::array<std::string_view, 3>{"auto", "own", "shared"};
}

// A farm's own stages as they were typed. read_spec() reads each with read_stage().
struct StageList {
  Value typed;
};

template <>
struct Reader<StageList> {
  static StageList read(const Value& value) { return {value}; }
  static std::string type() { return "list of stages"; }
  static std::string show(const StageList& /*stages*/) { return ""; }
};

struct FarmSettings {
  FarmInputs inputs = FarmInputs::automatic;
  std::optional<u64> range;
  bool each_file = false;
  Duration wait = std::chrono::seconds(5);
  std::string axis = "rank";
  StageList stages;

  void declare(Parameters& parameters);
};

// The keys that every source takes.
struct SourceSettings {
  std::optional<OnOverload> on_overload;
  Pointing pointing;

  void declare(Parameters& parameters);
};

// The keys that every stage takes.
struct StageSettings {
  std::string name;
  std::string input;
  std::optional<DeviceChoice> device;
  std::optional<Duration> budget;
  std::optional<OnMiss> on_miss;
  bool publish = true;

  void declare(Parameters& parameters);
};

// A component with its parameters read, and the settings that they were read from.
template <class T>
struct Configured {
  std::string type;
  std::unique_ptr<T> component;  // null if the type was wrong
  Typed typed;
};

struct StageSpec : Configured<Stage> {
  StageSettings settings;
};

struct PipelineSpec {
  Value document;
  Configured<Source> source;
  SourceSettings source_settings;
  std::vector<StageSpec> stages;
  std::vector<Configured<Sink>> sinks;
  RunSettings run;
  Typed typed_run;
  FarmSettings farm;
  Typed typed_farm;
  std::vector<StageSpec> farm_stages;  // the planner ignores these, unless they are moved to `stages`
  Findings findings;
  // If set, it may alter the plan of the first `amended_stages`, before the other stages are planned from that.
  std::function<void(PipelineSpec&, Plan&)> amend{};
  size_t amended_stages = 0;
};

// Loads the entries of `plugins`, and adds their files and any mistakes to the findings.
void load_listed_plugins(std::span<const Value> entries, Findings& findings);

// Creates and configures one stage, which may be one that the planner adds.
StageSpec read_stage(const Value& map, Mistakes& mistakes);

// Creates and configures each component. Mistakes go into the spec's findings.
// A source that is given needs no `type`, and takes whatever keys the document has for it.
PipelineSpec read_spec(const Value& document, Findings findings = {}, std::unique_ptr<Source> given_source = nullptr);

}  // namespace sluice
