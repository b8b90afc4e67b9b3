#include "sluice/tools/plot/candidate_page.hpp"

#include <fmt/format.h>

#include <cmath>

#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/common/reading.hpp"
#include "sluice/tools/common/wording.hpp"
#include "sluice/tools/pages/standalone_page.hpp"
#include "sluice/tools/plot/dump_description.hpp"
#include "sluice/tools/plot/picture.hpp"

namespace sluice::plot {
namespace {

constexpr ResultKind kPlotPage{"a page of candidates", "<!DOCTYPE html>[^]*<title>Candidates of "};

CandidateNumbers numbers_of(const CandidateJson& line) {
  CandidateNumbers candidate;
  for (const auto& axis : line["index"].items()) candidate.index.emplace_back(axis.key(), axis.value().get<u64>());
  const auto take_numbers = [&](const CandidateJson& members, const std::string& prefix) {
    for (const auto& member : members.items()) {
      if (member.value().is_number()) candidate.numbers[prefix + member.key()] = member.value();
    }
  };
  take_numbers(line, "");
  take_numbers(line.value("coord", CandidateJson::object()), "coord.");
  return candidate;
}

CandidateJson describe(const Picture& picture, const CandidateJson& line) {
  const auto ruler = [](const Ruler& own) {
    return CandidateJson{{"name", own.name}, {"from", own.from}, {"to", own.to}};
  };
  const auto mark = [](const std::optional<u64>& place) { return place ? CandidateJson(*place) : CandidateJson(); };
  std::vector<double> values = picture.values();
  for (double& value : values) value = std::strtod(fmt::format("{:.7g}", value).c_str(), nullptr);
  const CandidateJson stage = line.value("stage", CandidateJson());
  return {{"title", fmt::format("{} at frame {}: {}", stage.is_string() ? stage.get<std::string>() : "candidate",
                                picture.frame, picture.kind)},
          {"candidate", line.dump()},
          {"kind", picture.kind},
          {"columns", picture.columns},
          {"column", mark(picture.marked_column)},
          {"row", mark(picture.marked_row)},
          {"across", ruler(picture.across)},
          {"up", ruler(picture.up)},
          {"values", values}};
}

// Complex samples as their power.
void read_cells(const StreamInfo& stream, std::string_view frame, std::vector<double>& cells) {
  visit_sample_type(stream.type, [&]<class T>(T) {
    const auto* values = reinterpret_cast<const T*>(frame.data());
    for (double& cell : cells) {
      cell = static_cast<double>(*values++);
      if (stream.complex) cell = std::pow(std::hypot(cell, static_cast<double>(*values++)), 2);
    }
  });
}

// The pictures number the source's frames from `offset` on.
void fill(std::vector<Picture>& pictures, Plan& plan, u64 offset) {
  const StreamInfo& source = plan.source_info.stream;
  NumpySamples samples(source);
  std::vector<double> cells(source.cells());
  Position end;
  for (const Picture& picture : pictures) end = std::max(end, {picture.restarts, picture.end_frame()});
  read_blocks(plan, [&](const Block& block) {
    const u64 first = offset + block.first;
    for (Picture& picture : pictures) {
      if (picture.restarts != block.restarts) continue;
      for (u64 frame = std::max(first, picture.first_frame());
           frame < std::min(first + block.frames, picture.end_frame()); ++frame) {
        const std::byte* own = block.samples + ((frame - first) * source.frame_bytes());
        read_cells(samples.stream, samples.of(own, 1, frame - offset, block.scales), cells);
        picture.add(frame, cells);
      }
    }
    return Position{block.restarts, first + block.frames} < end;
  });
}

bool is_description(const std::string& candidates, const DumpDescription& dump) {
  std::error_code absent;
  return std::filesystem::equivalent(candidates, dump.path, absent);
}

// Candidates from a search of the dump itself number its frames from 0, as for any file.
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

Strongest read_strongest(const Request& request, const std::optional<DumpDescription>& dump, u64 frames) {
  Strongest strongest;
  const auto consider = [&](const CandidateJson& line) {
    ++strongest.out_of;
    const CandidateJson value = line.value("value", CandidateJson());
    const double number = value.is_number() ? value.get<double>() : 0;
    strongest.lines.emplace(request.wants_lowest ? -number : std::abs(number), line);
    if (strongest.lines.size() > request.most) strongest.lines.erase(std::prev(strongest.lines.end()));
  };
  if (dump && is_description(request.candidates, *dump)) {
    std::ranges::for_each(dump->candidates, consider);
  } else {
    for_each_candidate(request.candidates, [&](const CandidateJson& line) {
      if (!dump || dump->lists(line) || (dump->numbers_alike(line) && line["index"]["time"] < frames)) consider(line);
    });
  }
  return strongest;
}

// Empty if every picture shows its candidate.
std::string warning_about(const std::vector<Picture>& pictures) {
  std::string foreign_axis;
  u64 empty = 0;
  for (const Picture& picture : pictures) {
    if (!picture.foreign_axis.empty()) foreign_axis = picture.foreign_axis;
    empty += std::ranges::all_of(picture.values(), [](double value) { return std::isnan(value); }) ? 1 : 0;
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
  std::optional<DumpDescription> dump = inputs.size() == 1 ? DumpDescription::beside(inputs[0]) : std::nullopt;
  if (dump) files.push_back({dump->path, {"the dump's description"}});
  Plan plan =
      plan_reading(inputs, request.settings, std::move(files), request.pipeline ? request.pipeline->parse() : Value{});
  if (dump && !are_from_run_that_dumped(request.candidates, *dump)) dump.reset();
  if (const Value* axes = plan.document.find("source")->find("axes"); dump && axes != nullptr && !axes->inherited)
    log_warning("the dump's own axes are used, and not those of --set");
  const StreamInfo stream = dump ? dump->stream_of_run(plan.source_info.stream) : plan.source_info.stream;
  const Strongest strongest = read_strongest(request, dump, stream.frames());
  ResultFile output(request.page, {kPlotPage, request.overwrite});

  std::vector<Picture> pictures;
  for (const auto& [strength, line] : strongest.lines) {
    pictures.emplace_back(numbers_of(line), stream);
    if (dump) pictures.back().restarts = 0;  // a dump holds one numbering, and only its own candidates were read
  }
  fill(pictures, plan, dump ? dump->first : 0);
  CandidateJson data = CandidateJson::array();
  for (const auto& [strength, line] : strongest.lines) data.push_back(describe(pictures[data.size()], line));

  std::string drawn = counted(strongest.out_of, "candidate");
  if (pictures.size() < strongest.out_of) drawn = fmt::format("the strongest {} of {}", pictures.size(), drawn);
  const std::string warning = warning_about(pictures);
  output.write_whole(
      standalone_page({.title = "Candidates of " + request.candidates,
                       .paragraphs = {fmt::format("From {}: {}, strongest first.", fmt::join(inputs, ", "), drawn)},
                       .warning = warning,
                       .data = json_text(data),
                       .scripts = {"plot.js"}}));
  if (!warning.empty()) log_warning(warning);
  if (const auto ending = std::filesystem::path(request.page).extension();
      !ending.empty() && ending != ".html" && ending != ".htm")
    log_warning(fmt::format("'{}' is an HTML page, whatever its name", request.page));
  return drawn;
}

}  // namespace sluice::plot
