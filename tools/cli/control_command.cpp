#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/control/control_protocol.hpp"

namespace sluice {
namespace {

constexpr u64 kLargestReply = u64{256} << 20U;

std::string ask_run(const Endpoint& endpoint, const std::string& text, Duration timeout) {
  GuardedSocket socket(zmq::socket_type::req, kLargestReply);
  socket.attach(endpoint);
  const Clock::time_point deadline = Clock::now() + timeout;
  bool sent = false;
  // Sending fails while a refused connection is being torn down.
  while (Clock::now() < deadline) {
    sent = sent || socket->send(zmq::buffer(text), zmq::send_flags::dontwait);
    if (zmq::message_t reply;
        wait_for_message(*socket, std::chrono::milliseconds(20)) && socket->recv(reply, zmq::recv_flags::dontwait)) {
      return reply.to_string();
    }
    for (const Trouble& trouble : socket.take_troubles()) {
      if (trouble.cause == Trouble::kRefused) throw InputError(trouble.description);
      throw std::runtime_error(trouble.description);
    }
    socket.reconnect_if_dropped();
  }
  throw std::runtime_error("no answer from " + endpoint.address + " within " + format_duration(timeout) +
                           ". If a run is there but held up, it may yet carry the request out");
}

// A bare number counts seconds.
Duration read_seconds(const std::string& option, const std::string& text) {
  const bool is_bare = parse_quantity(text).value_or(Quantity{.unit = "none"}).unit.empty();
  return read_typed<Duration>(option, is_bare ? text + "s" : text);
}

}  // namespace

SLUICE_COMMAND(control, "Query, change, pause, dump or stop a running pipeline") {
  std::string address;
  std::string verb;
  std::vector<std::string> settings;
  ControlRequest request;
  std::optional<std::string> timeout;
  std::optional<std::string> time;
  std::optional<double> dm;
  std::optional<double> megahertz;
  std::optional<std::string> margin;
  line.require("ADDRESS", address, "The run's `run.control`, as in tcp://127.0.0.1:5556", "TEXT");
  line.require("COMMAND", verb, "What to do", "get|set|pause|resume|dump|stop");
  line.add("SETTING", settings, "For get, one NAME.KEY or none. For set, each NAME.KEY=VALUE", "TEXT");
  line.add("--first", request.dump.first, "For dump: the first frame. By default it ends at the latest", "FRAME");
  line.add("--frames", request.dump.frames, "For dump: how many frames", "COUNT");
  line.add("--time", time, "For dump: when a burst arrived, in UTC or as an MJD", "TEXT");
  line.add("--dm", dm, "With --time: its DM, so that the dump holds its whole sweep", "NUMBER");
  line.add("--freq", megahertz, "With --time: the MHz at which it arrived then; by default the top of the band",
           "NUMBER");
  line.add("--margin", margin, "With --time: how much to keep before and after it; by default 0.1s", "TIME");
  line.add("--timeout", timeout, "How long to wait for the answer; by default 10s, or 310s with --time", "TIME");
  KeyOptions keys(line, /*can_bind=*/false);
  line.parse();

  request.verb = read_verb(verb);
  if (request.verb == ControlVerb::set) {
    if (settings.empty()) throw InputError("set takes one or more NAME.KEY=VALUE, as in jet.above=200");
    request.settings = settings;
  } else if (request.verb == ControlVerb::get && settings.size() == 1) {
    request.setting = settings[0];
  } else if (!settings.empty()) {
    throw InputError("'" + settings.back() + "' is more than " + verb + " takes");
  }
  if (!time && (dm || megahertz || margin)) throw InputError("--dm, --freq and --margin need --time");
  if (time) request.dump.sweep = Sweep{read_date(*time), dm.value_or(0), megahertz};
  if (margin) request.dump.sweep->margin_seconds = *margin == "0" ? 0 : seconds_in(read_seconds("--margin", *margin));
  if ((request.dump.first || request.dump.frames) && request.verb != ControlVerb::dump)
    throw InputError("--first and --frames are for dump");
  if (request.dump.sweep && request.verb != ControlVerb::dump) throw InputError("--time is for dump");
  const std::string text = request.to_json();
  if (text.size() > kLargestControlRequest)
    throw InputError("the request is over " + format_bytes(kLargestControlRequest));
  const Duration patience = read_seconds("--timeout", timeout.value_or(request.dump.sweep ? "310s" : "10s"));
  print_out(result_of(ask_run(keys.endpoint(address, /*binds=*/false), text, patience)));
}

}  // namespace sluice
