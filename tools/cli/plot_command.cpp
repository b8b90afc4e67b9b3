#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/plot/candidate_page.hpp"

namespace sluice::plot {
namespace {

constexpr u64 kMostPictures = 1000;

}  // namespace

SLUICE_COMMAND(plot, "Draw the data around each candidate into one page") {
  Request request;
  std::optional<std::string> pipeline;
  line.require("CANDIDATES", request.candidates, "A JSON Lines file of candidates, or a dump's .json");
  line.require("--input", request.inputs, "The data that they were found in", "FILE");
  line.add("--out,--output", request.page, "The page to write; by default CANDIDATES with .html", "FILE");
  line.add("--pipeline", pipeline, "Describe the input as this pipeline's source does", "FILE").suggest =
      ready_made_names;
  line.add("--set", request.settings, "A key of the file source, as in dtype=int16", "KEY=VALUE");
  line.add("--most", request.most, "Draw no more than this many, the strongest; by default 50", "N");
  line.add("--lowest", request.wants_lowest, "The strongest are those of lowest value, as for negative pulses");
  add_overwrite(line, request.overwrite);
  line.add_plugins();
  line.parse();

  if (request.most == 0 || request.most > kMostPictures)
    throw InputError({"--most"}, fmt::format("it must be 1 to {}", kMostPictures));
  if (request.page.empty()) request.page = std::filesystem::path(request.candidates).replace_extension(".html");
  if (pipeline) request.pipeline = PipelineText::load(*pipeline);
  const std::string drawn = draw_candidates(request);
  print_note(fmt::format("drew {} in {}\n", drawn, request.page));
}

}  // namespace sluice::plot
