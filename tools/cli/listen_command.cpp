#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <zmq_addon.hpp>

#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/tools/cli/commands.hpp"
#include "sluice/tools/cli/key_options.hpp"
#include "sluice/tools/cli/signals.hpp"

namespace sluice {
namespace {

constexpr u64 kLargestMessage = u64{16} << 20U;

// Reads it from the end of the line: an infinite value elsewhere is more than the JSON library accepts.
std::optional<u64> seq_of(std::string_view line) {
  constexpr std::string_view kKey = R"("seq":)";
  const size_t key = line.rfind(kKey);
  if (key == std::string_view::npos) return std::nullopt;
  line.remove_prefix(key + kKey.size());
  const auto seq = nlohmann::json::parse(line.substr(0, line.find_first_of(",}")), nullptr, /*allow_exceptions=*/false);
  return seq.is_number_unsigned() ? std::optional(seq.get<u64>()) : std::nullopt;
}

// Follows each topic's sequence numbers, and reports what did not come.
class Tally {
 public:
  void take_candidates(const std::string& topic, std::string_view lines) {
    while (!lines.empty()) {
      const std::string_view line = lines.substr(0, lines.find('\n'));
      lines.remove_prefix(std::min(line.size() + 1, lines.size()));
      if (const std::optional<u64> seq = seq_of(line)) {
        reach(topic, *seq);
        ++next_[topic];
        ++received_;
      }
    }
  }

  // Returns whether the run has ended.
  bool take_status(std::string_view text) {
    const auto status = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!status.is_object()) return false;
    // Nothing here copies a value, which would recurse as deep as it is nested.
    if (const auto sent = status.find("sent"); sent != status.end() && sent->is_object()) {
      for (const auto& topic : sent->items()) {
        if (topic.value().is_number_unsigned()) reach(topic.key(), topic.value().get<u64>());
      }
    }
    const auto is_event = [&](std::string_view name) {
      const auto event = status.find("event");
      return event != status.end() && event->is_string() && event->get<std::string>() == name;
    };
    if (is_event("set") || is_event("pause") || is_event("resume")) {
      print_note(fmt::format("change: {}\n", text.substr(0, text.find_last_not_of('\n') + 1)));
      ++changes_;
    }
    if (const auto changes = status.find("changes"); changes != status.end() && changes->is_number_unsigned()) {
      const u64 made = changes->get<u64>();
      if (made > changes_) print_warning(fmt::format("missed {} to the run", counted(made - changes_, "change")));
      changes_ = made;
    } else if (is_event("heartbeat")) {
      changes_ = 0;
    }
    if (!is_event("end")) return false;
    next_.clear();
    changes_ = 0;
    return true;
  }

  [[nodiscard]] std::string summary() const {
    return fmt::format("received {}, missed {}\n", counted(received_, "candidate"), with_commas(missed_));
  }

 private:
  void reach(const std::string& topic, u64 seq) {
    u64& next = next_[topic];
    if (seq < next) {
      print_warning(fmt::format("'{}' went back to seq {}: its publisher restarted", topic, seq));
      next = 0;
    }
    if (seq > next)
      print_warning(
          fmt::format("gap in '{}': missed {} (seq {} to {})", topic, counted(seq - next, "candidate"), next, seq - 1));
    missed_ += seq - next;
    next = seq;
  }

  std::map<std::string, u64> next_;
  u64 received_ = 0;
  u64 missed_ = 0;
  u64 changes_ = 0;
};

class Listen final : public Command {
 public:
  std::vector<Option> options() override {
    return keys_.added_to({{"ADDRESS", &address_, "As in tcp://127.0.0.1:5555", "", /*required=*/true},
                           {"--bind", &binds_, "Listen on the address, for a sink that connects"},
                           {"--follow", &follows_, "Keep listening after a run ends"}},
                          /*can_bind=*/true);
  }

  int run() override {
    catch_signals();
    const Endpoint endpoint = keys_.endpoint(address_, binds_);
    drain_on_signal();
    GuardedSocket socket(zmq::socket_type::sub, kLargestMessage);
    socket->set(zmq::sockopt::subscribe, "");
    socket.attach(endpoint);

    for (bool ended = false; !signal_came() && (follows_ || !ended);) {
      tally_troubles(socket);
      std::vector<zmq::message_t> parts;
      if (wait_for_message(*socket, std::chrono::milliseconds(50)) &&
          zmq::recv_multipart(*socket, std::back_inserter(parts))) {
        ended = take(parts);
      } else {
        socket.reconnect_if_dropped();
      }
    }
    print_note(tally_.summary());
    for (const auto& [cause, count] : troubles_) print_note(fmt::format("{}: {}\n", cause, with_commas(count)));
    return kExitDone;
  }

 private:
  void tally_troubles(GuardedSocket& socket) {
    for (const Trouble& trouble : socket.take_troubles()) {
      if (trouble.cause == Trouble::kRefused && !binds_ && !follows_) throw InputError(trouble.description);
      trouble.add_to(troubles_, print_warning);
    }
  }

  // Returns whether the run has ended.
  bool take(const std::vector<zmq::message_t>& parts) {
    const std::string topic = parts.front().to_string();
    const std::string_view text = parts.back().to_string_view();
    if (parts.size() != 2) {
      print_warning(fmt::format("skipping a message of {}; Sluice sends two", counted(parts.size(), "part")));
      return false;
    }
    if (topic == "_status") return tally_.take_status(text);
    tally_.take_candidates(topic, text);
    print_out(text);
    if (!text.ends_with('\n')) print_out("\n");
    return false;
  }

  std::string address_;
  bool binds_ = false;
  bool follows_ = false;
  KeyOptions keys_;
  Tally tally_;
  std::map<std::string, u64> troubles_;
};

const CommandRegistration<Listen> kRegistration("listen", "Print published candidates, and report gaps and changes");

}  // namespace
}  // namespace sluice
