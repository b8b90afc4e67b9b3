// What people type, and the text files that are not samples.
#include "files/parameter_file.hpp"
#include "files/star_file.hpp"
#include "sluice/config/load.hpp"
#include "sluice/config/yaml.hpp"
#include "sluice/config/yaml_edit.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/satscan/records.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/common/json_lines_file.hpp"
#include "sluice/tools/plot/dump_description.hpp"
#include "sluice/tools/tune/truth_table.hpp"
#include "tests/fuzz/target.hpp"

namespace sluice::fuzz {
namespace {

// The parts are the text, the choices of options, and each `--set`. It stops short of planning, which opens things.
void read_pipeline(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  Overrides overrides{.settings = {parts.begin() + 2, parts.end()}};
  Choices choose(parts[1]);
  overrides.inputs.resize(choose.below(3), "input");
  for (auto* option : {&overrides.output, &overrides.record, &overrides.device, &overrides.block, &overrides.monitor,
                       &overrides.control}) {
    if (choose.flag()) *option = choose.among({"cpu", "64", "-"});
  }
  Draft draft;
  draft.document = parse_document(read_pipeline_text(scratch_file("pipeline.yaml", parts[0])), "pipeline.yaml",
                                  draft.findings.mistakes);
  apply_overrides(draft.document, overrides, draft.findings.mistakes);
  std::erase_if(draft.document.items, [](const Value& section) { return same_word(section.key, "plugins"); });
  names_rank(draft.document);
  read_draft(std::move(draft), {.number = 1, .count = 2}).findings.mistakes.throw_if_any();
}

// The parts are the text, and each setting to change in it.
void edit_pipeline(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input);
  const std::string text(parts[0]);
  Mistakes mistakes;
  Value wanted = parse_document(text, "pipeline.yaml", mistakes);
  mistakes.throw_if_any();
  apply_settings(wanted, {parts.begin() + 1, parts.end()});
  std::ignore = edit_yaml(text, wanted);
  std::ignore = write_yaml(wanted);
}

// The parts are a quantity and a unit.
void read_quantity(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  const Value value = Value::of_text("", std::string(parts[0]), {});
  const Axis axis{.name = "time", .coordinate = Coordinate{0, 0.25, std::string(parts[1])}};
  const StreamInfo stream{.scale = Scale{0.25, std::string(parts[1])}};
  try_each({[&] { Reader<bool>::read(value); }, [&] { Reader<u64>::read(value); }, [&] { Reader<double>::read(value); },
            [&] { format_duration(Reader<Duration>::read(value)); },
            [&] { format_rate(Reader<Rate>::read(value).hertz); },
            [&] { std::ignore = axis.whole_samples_in(Reader<Quantity>::read(value)); },
            [&] { std::ignore = stream.counts_in(Reader<Quantity>::read(value)); }});
}

// Each part is a `--vary`. The first may also be a `--range`.
void read_variations(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input);
  const auto vary = [&] {
    std::vector<tune::Variation> variations;
    for (const std::string_view part : parts) variations.push_back(tune::Variation::parse(std::string(part)));
    const tune::Points points(std::move(variations));
    require(points.size() > 0, "a variation has values");
    std::ignore = points.settings_at(points.size() - 1);
  };
  try_each({vary, [&] { tune::NamedRange::parse(std::string(parts[0]), {}); }});
}

void read_truth(std::string_view input) {
  tune::TruthTable table(scratch_file("truth", input));
  if (table.names().empty()) return;
  std::ignore = table.column(table.names().front());
  table.keep_only({table.names().front(), {0}, {100}});
  std::ignore = table.column(table.names().back());
}

// For `sluice plot` and `sluice tune`.
void read_candidates(std::string_view input) {
  for_each_candidate(scratch_file("candidates", input), [](const CandidateJson& line) { std::ignore = line.dump(); });
}

void read_dump_description(std::string_view input) {
  const std::optional<SideFile> side = SideFile::beside(scratch_file("dump.json", input));
  if (!side) throw InputError("it describes no dump");
  const plot::DumpDescription dump(*side);
  for (const CandidateJson& candidate : dump.candidates) require(dump.lists(candidate), "it lists its own");
  std::ignore = dump.stream_of_run(StreamInfo::of_shape(SampleType::uint8, {2}, 5));
}

// The parts are the two files.
void compare_candidates(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  Program program;
  for (const char* tolerance : {"0", "0.01"}) {
    CommandLine line(program, [&](const std::vector<Option>& options) {
      options.at(0).assign(scratch_file("first", parts[0]));
      options.at(1).assign(scratch_file("second", parts[1]));
      options.at(2).assign(tolerance);
    });
    commands().at("diff").run(line);
  }
}

// What formats leave in a stream's metadata for a stage to read, and so what a recording may hold there.
void read_metadata(std::string_view input) {
  const std::string text(input);
  try_each({[&] { Places::of_text(text, /*has_ids=*/true); }, [&] { Places::of_text(text, /*has_ids=*/false); },
            [&] { milkyway::parse_survey(text); }, [&] { milkyway::parse_background(text); }});
}

const TargetRegistration kRegistration([](std::map<std::string, Target>& all) {
  all["pipeline"] = {read_pipeline};
  all["yaml_edit"] = {edit_pipeline};
  all["quantity"] = {read_quantity};
  all["vary"] = {read_variations};
  all["truth_table"] = {read_truth};
  all["candidates"] = {read_candidates};
  all["dump_description"] = {read_dump_description};
  all["diff"] = {compare_candidates};
  all["metadata"] = {read_metadata};
  all["milkyway_stars"] = {[](std::string_view input) { milkyway::read_star_file(scratch_file("stars", input)); }};
});

}  // namespace
}  // namespace sluice::fuzz
