#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/key_options.hpp"
#include "sluice/tools/common/typed_value.hpp"
#include "sluice/tools/control/control_protocol.hpp"

namespace sluice {
namespace {

constexpr u64 kLargestReply = u64{256} << 20U;

std::vector<std::string> control_verbs() {
  constexpr auto kVerbs = enum_names(ControlVerb{});
  return {kVerbs.begin(), kVerbs.end()};
}

class ControlCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return keys_.added_to(
        {{"ADDRESS", &address_, "The run's `run.control`, as in tcp://127.0.0.1:5556", "TEXT", /*required=*/true},
         {"COMMAND", &verb_, "get, set, pause, resume, dump or stop", "TEXT", /*required=*/true, control_verbs},
         {"SETTING", &settings_, "For get, one NAME.KEY or none. For set, each NAME.KEY=VALUE", "TEXT"},
         {"--first", &first_, "For dump: the first frame. By default it ends at the latest", "FRAME"},
         {"--frames", &frames_, "For dump: how many frames", "COUNT"},
         {"--timeout", &timeout_, "How long to wait for the answer; by default 10s", "TIME"}},
        /*can_bind=*/false);
  }

  int run() override {
    const std::string text = request().to_json();
    if (text.size() > kLargestControlRequest)
      throw InputError("the request is over " + format_bytes(kLargestControlRequest));
    const bool is_bare = parse_quantity(timeout_).value_or(Quantity{.unit = "none"}).unit.empty();
    print_out(result_of(ask(text, read_typed<Duration>("--timeout", is_bare ? timeout_ + "s" : timeout_))));
    return kExitDone;
  }

 private:
  [[nodiscard]] ControlRequest request() const {
    ControlRequest request{.verb = read_verb(verb_)};
    if (request.verb == ControlVerb::set) {
      if (settings_.empty()) throw InputError("set takes one or more NAME.KEY=VALUE, as in jet.above=200");
      request.settings = settings_;
    } else if (request.verb == ControlVerb::get && settings_.size() == 1) {
      request.setting = settings_[0];
    } else if (!settings_.empty()) {
      throw InputError("'" + settings_.back() + "' is more than " + verb_ + " takes");
    }
    if ((first_ || frames_) && request.verb != ControlVerb::dump) throw InputError("--first and --frames are for dump");
    if (first_) request.dump.first = read_typed<u64>("--first", *first_);
    if (frames_) request.dump.frames = read_typed<u64>("--frames", *frames_);
    return request;
  }

  [[nodiscard]] std::string ask(const std::string& text, Duration timeout) const {
    GuardedSocket socket(zmq::socket_type::req, kLargestReply);
    socket.attach(keys_.endpoint(address_, /*binds=*/false));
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
    throw std::runtime_error("no answer from " + address_ + " within " + format_duration(timeout) +
                             ". If a run is there but held up, it may yet carry the request out");
  }

  std::string address_;
  std::string verb_;
  std::vector<std::string> settings_;
  std::optional<std::string> first_;
  std::optional<std::string> frames_;
  std::string timeout_ = "10s";
  KeyOptions keys_;
};

const CommandRegistration<ControlCommand> kRegistration("control",
                                                        "Query, change, pause, dump or stop a running pipeline");

}  // namespace
}  // namespace sluice
