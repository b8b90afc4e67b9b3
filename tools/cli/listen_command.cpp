#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <zmq_addon.hpp>

#include "sluice/stages/io/endpoint.hpp"
#include "sluice/tools/cli/commands.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/signals.hpp"

namespace sluice {
namespace {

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
    const nlohmann::json sent = status.value("sent", nlohmann::json::object());
    for (const auto& topic : sent.items()) {
      if (topic.value().is_number_unsigned()) reach(topic.key(), topic.value().get<u64>());
    }
    const bool ended = status.value("event", nlohmann::json()) == "end";
    if (ended) next_.clear();
    return ended;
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
};

}  // namespace

int listen_command(const ListenArguments& arguments) {
  catch_signals();
  drain_on_signal();
  zmq::context_t context;
  zmq::socket_t socket(context, zmq::socket_type::sub);
  socket.set(zmq::sockopt::subscribe, "");
  arguments.bind ? bind_socket(socket, arguments.address) : connect_socket(socket, arguments.address);

  Tally tally;
  while (!signal_came()) {
    std::vector<zmq::message_t> parts;
    if (!wait_for_message(socket, std::chrono::milliseconds(50)) ||
        !zmq::recv_multipart(socket, std::back_inserter(parts)))
      continue;
    const std::string topic = parts.front().to_string();
    const std::string_view text = parts.back().to_string_view();
    if (parts.size() != 2) {
      print_warning(fmt::format("skipping a message of {}; Sluice sends two", counted(parts.size(), "part")));
    } else if (topic != "_status") {
      tally.take_candidates(topic, text);
      print_out(text);
      if (!text.ends_with('\n')) print_out("\n");
    } else if (tally.take_status(text) && !arguments.follow) {
      break;
    }
  }
  print_note(tally.summary());
  return kExitDone;
}

}  // namespace sluice
