#include "sluice/tools/plot/candidate_page.hpp"

#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/common/reading.hpp"
#include "sluice/tools/common/wording.hpp"
#include "sluice/tools/pages/pages.hpp"
#include "sluice/tools/plot/cutout.hpp"
#include "sluice/tools/plot/dump_description.hpp"

namespace sluice::plot {
namespace {

constexpr ResultKind kPlotPage{"a page of candidates", "<!DOCTYPE html>[^]*<title>Candidates of "};

// The cutouts number the source's frames from `offset` on.
void fill(std::vector<Cutout>& cutouts, Plan& plan, u64 offset) {
  const StreamInfo& source = plan.source_info.stream;
  CellReader reader(source);
  std::vector<double> cells;
  const auto keep = [&](double value) { cells.push_back(value); };
  Position end;
  for (const Cutout& cutout : cutouts) end = std::max(end, {cutout.restarts, cutout.end_frame()});
  read_blocks(plan, [&](const Block& block) {
    const u64 first = offset + block.first;
    for (Cutout& cutout : cutouts) {
      if (cutout.restarts != block.restarts) continue;
      for (u64 frame = std::max(first, cutout.first_frame());
           frame < std::min(first + block.frames, cutout.end_frame()); ++frame) {
        cells.clear();
        reader.read(block.samples + ((frame - first) * source.frame_bytes()), keep, frame - offset, block.scales);
        cutout.add(frame, cells);
      }
    }
    return Position{block.restarts, first + block.frames} < end;
  });
}

bool is_description(const std::string& candidates, const DumpDescription& dump) {
  std::error_code absent;
  return std::filesystem::equivalent(candidates, dump.path, absent);
}

// False for the candidates of a new search of the dump, unless that has found one of the run's again.
bool are_from_run_that_dumped(const std::string& candidates, const DumpDescription& dump) {
  std::error_code absent;
  if (is_description(candidates, dump)) return true;
  if (!std::filesystem::is_regular_file(candidates, absent)) return false;  // a pipe can be read only once
  bool is_listed = false;
  for_each_candidate(candidates, [&](const CandidateJson& line) { is_listed = is_listed || dump.lists(line); });
  return is_listed;
}

struct Strongest {
  std::multimap<double, CandidateJson, std::greater<>> lines;  // by strength
  u64 out_of = 0;
};

Strongest read_strongest(const Request& request, const DumpDescription* dump, u64 frames) {
  Strongest strongest;
  const auto consider = [&](const CandidateJson& line) {
    ++strongest.out_of;
    const CandidateJson value = line.value("value", CandidateJson());
    const double number = value.is_number() ? value.get<double>() : 0;
    strongest.lines.emplace(request.wants_lowest ? -number : std::abs(number), line);
    if (strongest.lines.size() > request.most) strongest.lines.erase(std::prev(strongest.lines.end()));
  };
  if (dump != nullptr && is_description(request.candidates, *dump)) {
    std::ranges::for_each(dump->candidates, consider);
  } else {
    for_each_candidate(request.candidates, [&](const CandidateJson& line) {
      if (dump == nullptr || dump->lists(line) || (dump->numbers_alike(line) && line["index"]["time"] < frames))
        consider(line);
    });
  }
  return strongest;
}

// Empty if every picture shows its candidate.
std::string warning_about(const std::vector<Cutout>& cutouts) {
  std::string foreign_axis;
  u64 empty = 0;
  for (const Cutout& cutout : cutouts) {
    if (!cutout.foreign_axis.empty()) foreign_axis = cutout.foreign_axis;
    empty += std::ranges::all_of(cutout.values(), [](double value) { return std::isnan(value); }) ? 1 : 0;
  }
  if (!foreign_axis.empty())
    return fmt::format("the input has no axis '{}', so the pictures cannot show where on it the candidates lie",
                       foreign_axis);
  return empty == 0 ? "" : fmt::format("the input has no frames for {}", counted(empty, "candidate"));
}

}  // namespace

std::string draw_candidates(const Request& request) {
  const std::vector<std::string>& inputs = request.inputs;
  std::vector<FileUse> files{{request.candidates, {"the candidates"}}, {request.page, {"--out"}, /*written=*/true}};
  if (request.pipeline) files.push_back({request.pipeline->path, {"--pipeline"}});
  std::optional<DumpDescription> dump(inputs.size() == 1 ? SideFile::beside(inputs[0]) : std::nullopt);
  if (dump) files.push_back({dump->path, {"the dump's description"}});
  Plan plan =
      plan_reading(inputs, request.settings, std::move(files), request.pipeline ? request.pipeline->parse() : Value{});
  const bool is_from_run = dump && are_from_run_that_dumped(request.candidates, *dump);
  if (dump && !is_from_run && !dump->keeps_numbers) dump.reset();
  if (const Value* axes = plan.document.find("source")->find("axes"); dump && axes != nullptr && !axes->inherited)
    log_warning("the dump's own axes are used, and not those of --set");
  const StreamInfo stream = dump ? dump->stream_of_run(plan.source_info.stream) : plan.source_info.stream;
  const Strongest strongest = read_strongest(request, is_from_run ? &*dump : nullptr, stream.frames());
  ResultFile output(request.page, {kPlotPage, request.overwrite});

  std::vector<Cutout> cutouts;
  for (const auto& [strength, line] : strongest.lines) {
    cutouts.emplace_back(line, stream);
    if (dump) cutouts.back().restarts = 0;  // a dump holds one numbering, and only its own candidates were read
  }
  fill(cutouts, plan, dump ? dump->first : 0);
  CandidateJson data = CandidateJson::array();
  for (const Cutout& cutout : cutouts) data.push_back(cutout.to_json());

  std::string drawn = counted(strongest.out_of, "candidate");
  if (cutouts.size() < strongest.out_of) drawn = fmt::format("the strongest {} of {}", cutouts.size(), drawn);
  const std::string warning = warning_about(cutouts);
  output.write_whole(
      standalone_page({.title = "Candidates of " + request.candidates,
                       .paragraphs = {fmt::format("From {}: {}, strongest first.", fmt::join(inputs, ", "), drawn)},
                       .warning = warning,
                       .data = json_text(data),
                       .scripts = {"picture.js", "plot.js"}}));
  if (!warning.empty()) log_warning(warning);
  if (const auto ending = std::filesystem::path(request.page).extension();
      !ending.empty() && ending != ".html" && ending != ".htm")
    log_warning(fmt::format("'{}' is an HTML page, whatever its name", request.page));
  return drawn;
}

}  // namespace sluice::plot
