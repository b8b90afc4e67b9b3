// Tracks the subscribers of the `zmq` sink.
#pragma once

#include <map>
#include <set>
#include <zmq.hpp>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Who listens to an XPUB socket, going by its subscription messages. The socket needs ZMQ_XPUB_VERBOSER.
class Audience {
 public:
  // Returns whether any subscription has ended.
  bool update(zmq::socket_t& socket) {
    bool has_lost_one = false;
    for (zmq::message_t message; socket.recv(message, zmq::recv_flags::dontwait);) {
      const std::string_view text = message.to_string_view();
      const std::string prefix(text.substr(text.empty() ? 0 : 1));
      if (text.starts_with('\1')) {
        ++subscriptions_[prefix];
        connections_.insert(zmq_msg_get(message.handle(), ZMQ_SRCFD));
      } else if (const auto found = subscriptions_.find(prefix);
                 text.starts_with('\0') && found != subscriptions_.end()) {
        if (--found->second == 0) subscriptions_.erase(found);
        has_lost_one = true;
      }
    }
    return has_lost_one;
  }

  [[nodiscard]] bool empty() const { return subscriptions_.empty(); }

  [[nodiscard]] const std::set<int>& connections() const { return connections_; }

  // One subscriber may hold several subscriptions, and one that left holds none.
  [[nodiscard]] u64 subscribers() const {
    u64 total = 0;
    for (const auto& [prefix, count] : subscriptions_) total += count;
    return std::min<u64>(total, connections_.size());
  }

  [[nodiscard]] u64 subscribers_to(std::string_view topic) const {
    u64 total = 0;
    for (const auto& [prefix, count] : subscriptions_) total += topic.starts_with(prefix) ? count : 0;
    return std::min<u64>(total, connections_.size());
  }

 private:
  std::map<std::string, u64> subscriptions_;  // by topic prefix
  std::set<int> connections_;                 // that have ever subscribed
};

}  // namespace sluice
