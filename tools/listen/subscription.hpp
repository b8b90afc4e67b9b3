// The reading end of a ZeroMQ sink. It warns of gaps and of trouble with connections.
#pragma once

#include <zmq_addon.hpp>

#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/wording.hpp"
#include "sluice/tools/listen/sequence_tally.hpp"

namespace sluice {

inline constexpr u64 kLargestMessage = u64{16} << 20U;

class Subscription {
 public:
  // One that `follows` outlives a run, and a publisher that turns it away. Throws an InputError.
  Subscription(const Endpoint& endpoint, bool follows)
      : socket_(zmq::socket_type::sub, kLargestMessage), binds_(endpoint.binds), follows_(follows) {
    socket_->set(zmq::sockopt::subscribe, "");
    socket_.attach(endpoint);
  }

  // Whole JSON lines, or none if no candidate came in that time.
  std::string receive(std::chrono::milliseconds timeout) {
    for (const Trouble& trouble : socket_.take_troubles()) {
      if (trouble.cause == Trouble::kRefused && !binds_ && !follows_) throw InputError(trouble.description);
      trouble.add_to(troubles_, log_warning);
    }
    std::vector<zmq::message_t> parts;
    if (!wait_for_message(*socket_, timeout) || !zmq::recv_multipart(*socket_, std::back_inserter(parts))) {
      socket_.reconnect_if_dropped();
      return "";
    }
    if (parts.size() != 2) {
      log_warning(fmt::format("skipping a message of {}; Sluice sends two", counted(parts.size(), "part")));
      return "";
    }
    const std::string topic = parts[0].to_string();
    std::string text = parts[1].to_string();
    if (topic == "_status") {
      has_ended_ = tally_.take_status(text) && !follows_;
      return "";
    }
    tally_.take_candidates(topic, text);
    if (!text.ends_with('\n')) text += '\n';
    return text;
  }

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] const SequenceTally& tally() const { return tally_; }
  [[nodiscard]] const std::map<std::string, u64>& troubles() const { return troubles_; }

 private:
  GuardedSocket socket_;
  bool binds_;
  bool follows_;
  bool has_ended_ = false;
  SequenceTally tally_;
  std::map<std::string, u64> troubles_;
};

}  // namespace sluice
