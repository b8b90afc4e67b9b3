#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/running.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/common/typed_value.hpp"
#include "sluice/tools/replay/replay.hpp"

namespace sluice {
namespace {

class ReplayCommand final : public Command {
 public:
  std::vector<Option> options() override {
    Overrides& overrides = arguments_.overrides;
    return {{"RECORDING", &arguments_.path, "What `sluice run --record` wrote", "", true},
            {"--output", &overrides.output, "Write JSON Lines here; by default to standard output", "FILE"},
            {"--report", &arguments_.report, "Write counts and latencies here as JSON", "FILE"},
            overwrite_option(arguments_.overwrite),
            {"--speed", &speed_, "Keep to the recorded pace (1) or a multiple of it; by default flat out", "FACTOR"},
            {"--from", &from_, "Begin at this frame, or time", "FRAME|TIME"},
            {"--to", &to_, "End before this frame, or time", "FRAME|TIME"},
            {"--restarts", &restarts_, "Only what came after this many restarts of the sender", "N"},
            {"--set", &overrides.settings, "Hold a key at this value, whatever the live run did", "NAME.KEY=VALUE"},
            {"--plugin", &plugins_, "Load this plug-in, in place of all that the recording names", "NAME|PATH"},
            {"--device", &overrides.device, "Where to run", "auto|cpu|gpu|hybrid"},
            {"--block", &overrides.block, "The most frames in a block", "FRAMES"},
            {"--monitor", &overrides.monitor, "Serve the page, /metrics and /healthz here", "HOST:PORT"},
            {"--quiet", &arguments_.quiet, "Show no progress bar and no summary"}};
  }

  int run() override {
    catch_signals();
    arguments_.pass_on_overwrite();
    const ReplaySource::Options range{read_typed<double>("--speed", speed_), read_typed<Quantity>("--from", from_),
                                      read_typed<Quantity>("--to", to_), read_typed<u64>("--restarts", restarts_)};
    if (range.speed && *range.speed <= 0) throw InputError({"--speed"}, "it must be over 0");
    Replay replay({arguments_.path, arguments_.overrides, plugins_, range});
    Plan plan = replay.plan([&](PipelineSpec& spec) { arguments_.claim_report(spec); });
    return run_to_end(plan, arguments_, [&](Run& run) { replay.attach(run); });
  }

 private:
  PipelineArguments arguments_;
  std::vector<std::string> plugins_;
  std::optional<std::string> speed_;
  std::optional<std::string> from_;
  std::optional<std::string> to_;
  std::optional<std::string> restarts_;
};

const CommandRegistration<ReplayCommand> kRegistration("replay", "Run a recording again, with its drops and changes");

}  // namespace
}  // namespace sluice
