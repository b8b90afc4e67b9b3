#include <fmt/format.h>

#include <cmath>

#include "sluice/config/load.hpp"
#include "sluice/config/ready_made.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/position.hpp"
#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/common/json_lines_file.hpp"
#include "sluice/tools/common/reading.hpp"
#include "sluice/tools/common/typed_value.hpp"
#include "sluice/tools/pages/standalone_page.hpp"
#include "sluice/tools/plot/dump_description.hpp"
#include "sluice/tools/plot/picture.hpp"

namespace sluice::plot {
namespace {

constexpr u64 kMostPictures = 1000;
constexpr ResultKind kPlotPage{"a page of candidates", "<!DOCTYPE html>[^]*<title>Candidates of "};

Sighting sighting_of(const CandidateJson& line) {
  Sighting sighting;
  for (const auto& axis : line["index"].items()) sighting.index.emplace_back(axis.key(), axis.value().get<u64>());
  const auto take_numbers = [&](const CandidateJson& members, const std::string& prefix) {
    for (const auto& member : members.items()) {
      if (member.value().is_number()) sighting.numbers[prefix + member.key()] = member.value();
    }
  };
  take_numbers(line, "");
  take_numbers(line.value("coord", CandidateJson::object()), "coord.");
  return sighting;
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

class PlotCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {{"CANDIDATES", &path_, "A JSON Lines file of candidates, or a dump's .json", "", true},
            {"--input", &inputs_, "The data that they were found in", "FILE", true},
            {"--out,--output", &page_, "The page to write; by default CANDIDATES with .html", "FILE"},
            {"--pipeline", &pipeline_, "Describe the input as this pipeline's source does", "FILE", false,
             ready_made_names},
            {"--set", &settings_, "A key of the file source, as in dtype=int16", "KEY=VALUE"},
            {"--most", &most_, "Draw no more than this many, the strongest; by default 50", "N"},
            {"--lowest", &wants_lowest_, "The strongest are those of lowest value, as for negative pulses"},
            overwrite_option(overwrite_),
            plugin_option(plugins_)};
  }

  int run() override {
    load_plugins(plugins_);
    const auto most = read_typed<u64>("--most", most_);
    if (most == 0 || most > kMostPictures)
      throw InputError({"--most"}, fmt::format("it must be 1 to {}", kMostPictures));
    const std::string page = page_.value_or(std::filesystem::path(path_).replace_extension(".html"));
    std::vector<FileUse> files{{path_, {"the candidates"}}, {page, {"--out"}, /*written=*/true}};
    Mistakes mistakes;
    if (pipeline_) pipeline_ = find_pipeline(*pipeline_);
    const Value pipeline = pipeline_ ? parse_document(read_pipeline_text(*pipeline_), *pipeline_, mistakes) : Value{};
    mistakes.throw_if_any();
    if (pipeline_) files.push_back({*pipeline_, {"--pipeline"}});
    std::optional<DumpDescription> dump = inputs_.size() == 1 ? DumpDescription::beside(inputs_[0]) : std::nullopt;
    if (dump) files.push_back({dump->path, {"the dump's description"}});
    Plan plan = plan_reading(inputs_, settings_, std::move(files), pipeline);
    if (dump && !are_of_its_run(*dump)) dump.reset();
    if (const Value* axes = plan.document.find("source")->find("axes"); dump && axes != nullptr && !axes->inherited)
      log_warning("the dump's own axes are used, and not those of --set");
    const StreamInfo stream = dump ? dump->stream_of_run(plan.source_info.stream) : plan.source_info.stream;
    const std::vector<CandidateJson> lines = read_strongest(most, dump, stream.frames());
    ResultFile output(page, {kPlotPage, overwrite_});

    std::vector<Picture> pictures;
    for (const CandidateJson& line : lines) pictures.emplace_back(sighting_of(line), stream);
    for (Picture& picture : pictures) {
      if (dump) picture.restarts = 0;  // a dump holds one numbering, and only its own candidates were read
    }
    fill(pictures, plan, dump ? dump->first : 0);
    CandidateJson data = CandidateJson::array();
    u64 empty = 0;
    for (size_t index = 0; index < lines.size(); ++index) {
      data.push_back(describe(pictures[index], lines[index]));
      empty += std::ranges::all_of(pictures[index].values(), [](double value) { return std::isnan(value); }) ? 1 : 0;
    }
    const std::string drawn = lines.size() == all_
                                  ? counted(all_, "candidate")
                                  : fmt::format("the strongest {} of {}", lines.size(), counted(all_, "candidate"));
    std::string warning = empty == 0 ? "" : fmt::format("the input has no frames for {}", counted(empty, "candidate"));
    for (const Picture& picture : pictures) {
      if (!picture.foreign_axis.empty())
        warning = fmt::format("the input has no axis '{}', so the pictures cannot show where on it the candidates lie",
                              picture.foreign_axis);
    }
    output.write_whole(
        standalone_page({.title = "Candidates of " + path_,
                         .paragraphs = {fmt::format("From {}: {}, strongest first.", fmt::join(inputs_, ", "), drawn)},
                         .warning = warning,
                         .data = json_text(data),
                         .scripts = {"plot.js"}}));
    if (!warning.empty()) log_warning(warning);
    if (const auto ending = std::filesystem::path(page).extension();
        !ending.empty() && ending != ".html" && ending != ".htm")
      log_warning(fmt::format("'{}' is an HTML page, whatever its name", page));
    print_note(fmt::format("drew {} in {}\n", drawn, page));
    return kExitDone;
  }

 private:
  [[nodiscard]] bool is_description(const DumpDescription& dump) const {
    std::error_code absent;
    return std::filesystem::equivalent(path_, dump.path, absent);
  }

  // Candidates from a search of the dump itself number its frames from 0, as for any file.
  [[nodiscard]] bool are_of_its_run(const DumpDescription& dump) const {
    std::error_code absent;
    if (is_description(dump)) return true;
    if (!std::filesystem::is_regular_file(path_, absent)) return false;  // a pipe can be read only once
    bool is_listed = false;
    for_each_candidate(path_, [&](const CandidateJson& line) { is_listed = is_listed || dump.lists(line); });
    return is_listed;
  }

  std::vector<CandidateJson> read_strongest(u64 most, const std::optional<DumpDescription>& dump, u64 frames) {
    std::multimap<double, CandidateJson, std::greater<>> strongest;
    const auto consider = [&](const CandidateJson& line) {
      ++all_;
      const CandidateJson value = line.value("value", CandidateJson());
      const double number = value.is_number() ? value.get<double>() : 0;
      strongest.emplace(wants_lowest_ ? -number : std::abs(number), line);
      if (strongest.size() > most) strongest.erase(std::prev(strongest.end()));
    };
    if (dump && is_description(*dump)) {
      std::ranges::for_each(dump->candidates, consider);
    } else {
      for_each_candidate(path_, [&](const CandidateJson& line) {
        if (!dump || dump->lists(line) || (dump->numbers_alike(line) && line["index"]["time"] < frames)) consider(line);
      });
    }
    std::vector<CandidateJson> lines;
    for (auto& [strength, line] : strongest) lines.push_back(std::move(line));
    return lines;
  }

  std::string path_;
  std::vector<std::string> inputs_;
  std::optional<std::string> page_;
  std::optional<std::string> pipeline_;
  std::vector<std::string> settings_;
  std::vector<std::string> plugins_;
  std::string most_ = "50";
  bool wants_lowest_ = false;
  bool overwrite_ = false;
  u64 all_ = 0;
};

const CommandRegistration<PlotCommand> kRegistration("plot", "Draw the data around each candidate into one page");

}  // namespace
}  // namespace sluice::plot
