#include <fmt/format.h>

#include "sluice/pipeline/text/printable.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/key_options.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/listen/subscription.hpp"

namespace sluice {
namespace {

class Listen final : public Command {
 public:
  std::vector<Option> options() override {
    return keys_.added_to({{"ADDRESS", &address_, "As in tcp://127.0.0.1:5555", "TEXT", /*required=*/true},
                           {"--bind", &binds_, "Listen on the address, for a sink that connects"},
                           {"--follow", &follows_, "Keep listening after a run ends"}},
                          /*can_bind=*/true);
  }

  int run() override {
    catch_signals();
    const Endpoint endpoint = keys_.endpoint(address_, binds_);
    drain_on_signal();
    Subscription subscription(endpoint, follows_);
    try {
      while (!signal_came() && !subscription.has_ended())
        print_out(printable(subscription.receive(std::chrono::milliseconds(50))));
    } catch (const WriteError&) {
      print_totals(subscription);
      throw;
    }
    print_totals(subscription);
    return kExitDone;
  }

 private:
  static void print_totals(const Subscription& subscription) {
    const SequenceTally& tally = subscription.tally();
    print_note(
        fmt::format("received {}, missed {}\n", counted(tally.received(), "candidate"), with_commas(tally.missed())));
    for (const auto& [cause, count] : subscription.troubles())
      print_note(fmt::format("{}: {}\n", cause, with_commas(count)));
  }

  std::string address_;
  bool binds_ = false;
  bool follows_ = false;
  KeyOptions keys_;
};

const CommandRegistration<Listen> kRegistration("listen", "Print published candidates, and report gaps and changes");

}  // namespace
}  // namespace sluice
