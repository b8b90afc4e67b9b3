#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/replay/replay.hpp"

namespace sluice {

SLUICE_COMMAND(replay, "Run a recording again, with its drops and changes") {
  PipelineArguments arguments;
  Overrides& overrides = arguments.overrides;
  ReplaySource::Options range;
  std::vector<std::string> plugins;
  line.require("RECORDING", arguments.path, "What `sluice run --record` wrote");
  line.add("--output", overrides.output, "Write JSON Lines here; by default to standard output", "FILE");
  line.add("--speed", range.speed, "Keep to the recorded pace (1) or a multiple of it; by default flat out", "FACTOR");
  line.add("--from", range.from, "Begin at this frame, or time", "FRAME|TIME");
  line.add("--to", range.to, "End before this frame, or time", "FRAME|TIME");
  line.add("--restarts", range.restarts, "Only what came after this many restarts of the sender", "N");
  line.add("--set", overrides.settings, "Hold a key at this value, whatever the live run did", "NAME.KEY=VALUE");
  line.add("--plugin", plugins, "Load this plug-in, in place of all that the recording names", "NAME|PATH");
  add_run_options(line, arguments);
  line.parse();

  catch_signals();
  arguments.pass_on_overwrite();
  if (range.speed && *range.speed <= 0) throw InputError({"--speed"}, "it must be over 0");
  std::vector<FileUse> files;
  arguments.claim_report(files);
  line.status = replay({arguments.path, overrides, plugins, range, files},
                       [&](Plan& plan, const auto& prepare) { return run_to_end(plan, arguments, prepare); });
}

}  // namespace sluice
