#include <fmt/format.h>

#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/common/typed_value.hpp"
#include "sluice/tools/plot/candidate_page.hpp"

namespace sluice::plot {
namespace {

constexpr u64 kMostPictures = 1000;

class PlotCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {{"CANDIDATES", &request_.candidates, "A JSON Lines file of candidates, or a dump's .json", "", true},
            {"--input", &request_.inputs, "The data that they were found in", "FILE", true},
            {"--out,--output", &page_, "The page to write; by default CANDIDATES with .html", "FILE"},
            {"--pipeline", &pipeline_, "Describe the input as this pipeline's source does", "FILE", false,
             ready_made_names},
            {"--set", &request_.settings, "A key of the file source, as in dtype=int16", "KEY=VALUE"},
            {"--most", &most_, "Draw no more than this many, the strongest; by default 50", "N"},
            {"--lowest", &request_.wants_lowest, "The strongest are those of lowest value, as for negative pulses"},
            overwrite_option(request_.overwrite),
            plugin_option(plugins_)};
  }

  int run() override {
    load_plugins(plugins_);
    request_.most = read_typed<u64>("--most", most_);
    if (request_.most == 0 || request_.most > kMostPictures)
      throw InputError({"--most"}, fmt::format("it must be 1 to {}", kMostPictures));
    request_.page = page_.value_or(std::filesystem::path(request_.candidates).replace_extension(".html"));
    if (pipeline_) request_.pipeline = PipelineText::load(*pipeline_);
    const std::string drawn = draw_candidates(request_);
    print_note(fmt::format("drew {} in {}\n", drawn, request_.page));
    return kExitDone;
  }

 private:
  Request request_;
  std::optional<std::string> page_;
  std::optional<std::string> pipeline_;
  std::vector<std::string> plugins_;
  std::string most_ = "50";
};

const CommandRegistration<PlotCommand> kRegistration("plot", "Draw the data around each candidate into one page");

}  // namespace
}  // namespace sluice::plot
