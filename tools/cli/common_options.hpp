// Options that several commands have.
#pragma once

#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/common/endpoints.hpp"

namespace sluice {

inline void add_pipeline(CommandLine& line, std::string& path) {
  line.require("PIPELINE", path, "A YAML file, or the name of a ready-made pipeline").suggest = ready_made_names;
}

inline void add_overwrite(CommandLine& line, bool& overwrite) {
  line.add("--overwrite", overwrite, "Replace the output files, whatever they hold");
}

// For every command that searches.
inline void add_search_options(CommandLine& line, Overrides& overrides, bool& overwrite, bool& quiet) {
  line.add("--device", overrides.device, "Where to run", "auto|cpu|gpu|hybrid");
  line.add("--block", overrides.block, "The most frames in a block", "FRAMES");
  add_overwrite(line, overwrite);
  line.add("--quiet", quiet, "Show no progress bar and no summary");
}

// For every command that makes one run.
inline void add_run_options(CommandLine& line, PipelineArguments& arguments) {
  line.add("--report", arguments.report, "Write counts and latencies here as JSON", "FILE");
  line.add("--monitor", arguments.overrides.monitor, "Serve the page, /metrics and /healthz here", "HOST:PORT");
  add_search_options(line, arguments.overrides, arguments.overwrite, arguments.quiet);
}

// For `run` and `check`.
inline void add_pipeline_options(CommandLine& line, PipelineArguments& arguments) {
  Overrides& overrides = arguments.overrides;
  add_pipeline(line, arguments.path);
  line.add("--input", overrides.inputs, "Read this file in place of the source; several follow one another", "PATH");
  line.add("--output", overrides.output,
           "Write JSON Lines, or a .csv, here in place of the sinks; - is standard output", "FILE");
  line.add("--set", overrides.settings, "Change a key of a stage, `source` or `run`", "NAME.KEY=VALUE");
  line.add("--record", overrides.record, "Keep the stream and every change here, for `sluice replay`", "PATH");
  line.add("--checkpoint", arguments.checkpoint, "Save progress here, and resume from it if it exists", "PATH");
  line.add("--checkpoint-every", arguments.checkpoint_period, "How often; by default 1 s", "TIME").needs =
      "--checkpoint";
  line.add("--control", overrides.control, "Listen for `sluice control` here", "ADDRESS");
  add_run_options(line, arguments);
}

// A file that is read as the file source would.
struct FileOptions {
  explicit FileOptions(CommandLine& line) {
    line.require("FILE", path, "The file to read");
    line.add("--set", settings, "A key of the file source, as in dtype=int16 or columns=counts", "KEY=VALUE");
    line.add_plugins();
  }

  std::string path;
  std::vector<std::string> settings;
};

// The CURVE keys of a command that opens a ZeroMQ socket.
struct KeyOptions {
  KeyOptions(CommandLine& line, bool can_bind) {
    line.add(names.own, own, "This end's secret key, from `sluice keygen`", "FILE");
    line.add(names.server, server, "The public key of the end that binds", "FILE");
    if (can_bind) line.add(names.clients, clients, "With --bind: a public key that may connect; repeatable", "FILE");
  }

  // Throws an InputError.
  [[nodiscard]] Endpoint endpoint(const std::string& address, bool binds) const {
    return endpoint_with_keys(address, binds, {own, server, {clients.begin(), clients.end()}}, names);
  }

  KeyNames names{"--key", "--server-key", "--client"};
  std::string own;
  std::string server;
  std::vector<std::string> clients;
};

}  // namespace sluice
