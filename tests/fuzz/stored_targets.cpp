// What Sluice writes for itself to read: checkpoints, a farm's messages, and the stamp of a plug-in.
#include <fmt/format.h>

#include <cstring>

#include "sluice/config/load.hpp"
#include "sluice/pipeline/plugins/stamp.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/tools/common/checkpoint_file.hpp"
#include "sluice/tools/farm/range_log.hpp"
#include "tests/fuzz/target.hpp"

namespace sluice::fuzz {
namespace {

u64 word_at(std::string_view bytes, u64 offset) {
  u64 word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), sizeof word, offset);
  return word;
}

// Each has stages that remember something. None has a sink or reads a file.
constexpr std::array kStageLists{
    "[{type: window_sum, size: {time: 3}}, {type: max_find, count: 2, span: 50}]",
    "[{type: threshold, above: 1, top: 2, span: 50}, {type: peaks, input: source, height: 1, distance: 9}]",
    "[{name: a, type: threshold, above: 1}, {type: coincidence, window: 3}, {type: menu, lines: {one: {of: a}}}]",
    "[{type: threshold, above: 1}, {type: cluster}]"};

PipelineSpec spec_with(std::string_view stages) {
  PipelineSpec spec =
      parse_pipeline(fmt::format("source: {{type: simulate, dtype: float32, shape: [2], frames: 64}}\n"
                                 "stages: {}\nrun: {{device: cpu, block: 16, threads: 1, timing: false}}",
                                 stages),
                     "fuzz.yaml");
  spec.sinks.clear();
  return spec;
}

// The file around the state, with its checksum made right.
void read_checkpoint(std::string_view input) {
  constexpr u64 kLengthAt = 16;
  constexpr u64 kSumAt = 24;
  constexpr u64 kJobAt = 32;
  std::string bytes(input);
  if (input.size() >= kJobAt) {
    const std::string_view job = input.substr(kJobAt, word_at(input, kLengthAt));
    const u64 sum = checksum(input.substr(kJobAt + job.size()), checksum(job));
    std::memcpy(&bytes[kSumAt], &sum, sizeof sum);
  }
  CheckpointFile file(scratch_file("checkpoint", bytes));
  PipelineSpec spec;
  file.constrain(spec);
}

// The first byte chooses the pipeline. The state is loaded, and not run.
void load_state(std::string_view input) {
  Plan plan = make_plan(spec_with(kStageLists.at(Choices(input).below(kStageLists.size()))), {.cpu_only = true});
  Run::prepare(plan)->keep_checkpoints({}, input.substr(input.empty() ? 0 : 1));
}

std::vector<std::string> saved_states() {
  std::vector<std::string> seeds;
  for (char number = 0; const char* stages : kStageLists) {
    Plan plan = make_plan(spec_with(stages), {.cpu_only = true});
    const auto run = Run::prepare(plan);
    run->keep_checkpoints({{}, [&](std::string_view state) { seeds.push_back(number + std::string(state)); }});
    require(run->execute().outcome == Outcome::done, "the pipeline runs");
    ++number;
  }
  return seeds;
}

void read_range_log(std::string_view input) {
  constexpr u64 kHeadBytes = 16;  // of the file, and of each record
  std::string bytes(input);
  for (u64 at = kHeadBytes; at + kHeadBytes <= input.size();) {
    const std::string_view record = input.substr(at + kHeadBytes, word_at(input, at));
    const u64 sum = checksum(record);
    std::memcpy(&bytes[at + sizeof sum], &sum, sizeof sum);
    at += kHeadBytes + record.size();
  }
  const farm::RangeLog log(scratch_file("checkpoint", bytes), {});
  for (const farm::RangeLog::Entry& entry : log.entries()) farm::unpack<farm::RangeAnswer>(log.read(entry));
}

using FarmMessages = std::tuple<farm::Hello, farm::Expansion, farm::Job, farm::Readiness, farm::RangeAnswer, farm::Deal,
                                farm::DealAnswer, farm::SettingsChange, farm::Update>;

// The first byte chooses the kind.
void unpack_message(std::string_view input) {
  u64 kinds_left = Choices(input).below(std::tuple_size_v<FarmMessages>);
  const auto unpack_if_chosen = [&]<class Message>(const Message& /*kind*/) {
    if (kinds_left-- == 0) farm::unpack<Message>(input.substr(input.empty() ? 0 : 1));
  };
  std::apply([&](const auto&... kinds) { (unpack_if_chosen(kinds), ...); }, FarmMessages{});
}

std::vector<std::string> packed_messages() {
  Plan plan = make_plan(spec_with(kStageLists[2]), {.cpu_only = true});
  FarmMessages messages;
  std::get<farm::Job>(messages) = {.document = plan.document, .stream = plan.source_info.stream};
  std::get<farm::Expansion>(messages).failure = farm::Failure::of(Outcome::failed, "a cause");
  std::get<farm::RangeAnswer>(messages).steps.emplace_back().results.stages.resize(2);
  Report& report = std::get<farm::Update>(messages).report.emplace(run_plan(plan));
  report.end_to_end.bins = {0, 2, 1};
  std::vector<std::string> seeds;
  const auto add = [&](auto& message) { seeds.push_back(static_cast<char>(seeds.size()) + farm::pack(message)); };
  std::apply([&](auto&... each) { (add(each), ...); }, messages);
  return seeds;
}

// Nothing is loaded.
void read_plugin_stamp(std::string_view input) {
  if (!read_stamp(scratch_file("library", input))) throw InputError("it has no stamp");
}

const TargetRegistration kRegistration([](std::map<std::string, Target>& all) {
  all["checkpoint"] = {read_checkpoint};
  all["checkpoint_state"] = {load_state, saved_states};
  all["farm_checkpoint"] = {read_range_log};
  all["farm_message"] = {unpack_message, packed_messages};
  all["plugin_stamp"] = {read_plugin_stamp};
});

}  // namespace
}  // namespace sluice::fuzz
