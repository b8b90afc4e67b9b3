#include "sluice/tools/listen/subscription.hpp"

#include <fmt/format.h>

#include <zmq_addon.hpp>

#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/wording.hpp"

namespace sluice {
namespace {

constexpr u64 kLargestMessage = u64{16} << 20U;

}  // namespace

Subscription::Subscription(const Endpoint& endpoint, bool follows)
    : socket_(zmq::socket_type::sub, kLargestMessage), binds_(endpoint.binds), follows_(follows) {
  socket_->set(zmq::sockopt::subscribe, "");
  socket_.attach(endpoint);
}

std::string Subscription::receive(std::chrono::milliseconds timeout) {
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

}  // namespace sluice
