// Options that several commands have.
#pragma once

#include "sluice/config/ready_made.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/program.hpp"

namespace sluice {

inline Command::Option plugin_option(std::vector<std::string>& plugins) {
  return {"--plugin", &plugins, "Load this plug-in first", "NAME|PATH"};
}

inline Command::Option pipeline_option(std::string& path) {
  return {"PIPELINE", &path, "A YAML file, or the name of a ready-made pipeline", "", true, ready_made_names};
}

inline Command::Option overwrite_option(bool& overwrite) {
  return {"--overwrite", &overwrite, "Replace the output files, whatever they hold"};
}

// The options of `run` and `check`.
inline std::vector<Command::Option> pipeline_options(PipelineArguments& arguments) {
  Overrides& overrides = arguments.overrides;
  return {pipeline_option(arguments.path),
          {"--input", &overrides.inputs, "Read this file in place of the source; several follow one another", "PATH"},
          {"--output", &overrides.output, "Write JSON Lines here in place of the sinks; - is standard output", "FILE"},
          {"--report", &arguments.report, "Write counts and latencies here as JSON", "FILE"},
          {"--record", &overrides.record, "Keep the stream and every change here, for `sluice replay`", "PATH"},
          overwrite_option(arguments.overwrite),
          {"--checkpoint", &arguments.checkpoint, "Save progress here, and resume from it if it exists", "PATH"},
          {.name = "--checkpoint-every",
           .target = &arguments.checkpoint_period,
           .help = "How often; by default 1 s",
           .type_name = "TIME",
           .needs = "--checkpoint"},
          {"--device", &overrides.device, "Where to run", "auto|cpu|gpu|hybrid"},
          {"--block", &overrides.block, "The most frames in a block", "FRAMES"},
          {"--set", &overrides.settings, "Change a key of a stage, `source` or `run`", "NAME.KEY=VALUE"},
          {"--monitor", &overrides.monitor, "Serve the page, /metrics and /healthz here", "HOST:PORT"},
          {"--control", &overrides.control, "Listen for `sluice control` here", "ADDRESS"},
          {"--quiet", &arguments.quiet, "Show no progress bar and no summary"}};
}

// A file that is read as the file source would.
struct FileArguments {
  std::string path;
  std::vector<std::string> settings;  // of that source, each KEY=VALUE
  std::vector<std::string> plugins;

  [[nodiscard]] std::vector<Command::Option> options_with(const std::vector<Command::Option>& own) {
    std::vector<Command::Option> options{
        {"FILE", &path, "The file to read", "", /*required=*/true},
        {"--set", &settings, "A key of the file source, as in dtype=int16 or columns=counts", "KEY=VALUE"},
        plugin_option(plugins)};
    options.insert(options.end(), own.begin(), own.end());
    return options;
  }
};

}  // namespace sluice
