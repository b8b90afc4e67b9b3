#include "sluice/pipeline/text/printable.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/listen/subscription.hpp"

namespace sluice {
namespace {

void print_totals(const Subscription& subscription) {
  const SequenceTally& tally = subscription.tally();
  print_note(
      fmt::format("received {}, missed {}\n", counted(tally.received(), "candidate"), with_commas(tally.missed())));
  for (const auto& [cause, count] : subscription.troubles())
    print_note(fmt::format("{}: {}\n", cause, with_commas(count)));
}

}  // namespace

SLUICE_COMMAND(listen, "Print published candidates, and report gaps and changes") {
  std::string address;
  bool binds = false;
  bool follows = false;
  line.require("ADDRESS", address, "As in tcp://127.0.0.1:5555", "TEXT");
  line.add("--bind", binds, "Listen on the address, for a sink that connects");
  line.add("--follow", follows, "Keep listening after a run ends");
  KeyOptions keys(line, /*can_bind=*/true);
  line.parse();

  catch_signals();
  const Endpoint endpoint = keys.endpoint(address, binds);
  drain_on_signal();
  Subscription subscription(endpoint, follows);
  try {
    while (!signal_came() && !subscription.has_ended())
      print_out(printable(subscription.receive(std::chrono::milliseconds(50))));
  } catch (const WriteError&) {
    print_totals(subscription);
    throw;
  }
  print_totals(subscription);
}

}  // namespace sluice
