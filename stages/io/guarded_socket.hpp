// The ZeroMQ socket that sources and sinks use.
#pragma once

#include <map>

#include "sluice/stages/io/endpoint.hpp"

namespace sluice {

// Something that ZeroMQ did to a connection without telling either application.
struct Trouble {
  static constexpr std::string_view kRefused = "refused_connections";
  static constexpr std::string_view kOversized = "oversized_messages";
  static constexpr std::string_view kCutShort = "connections_cut_short";

  std::string cause;
  std::string description;  // of the first
  u64 count = 0;

  [[nodiscard]] std::string warning() const { return description + ". Any more are only counted"; }

  // Warns of the first of each cause.
  template <class Warn>
  void add_to(std::map<std::string, u64>& counts, const Warn& warn) const {
    if (!counts.contains(cause)) warn(warning());
    counts[cause] += count;
  }
};

// A ZeroMQ socket that bounds what it receives, admits only the peers that its keys allow, and notices what becomes of
// its connections. It has a context and a thread of its own for that. Like any socket, it belongs to one thread.
class GuardedSocket final : Immovable {
 public:
  // A part of a message that is larger than `largest_part` costs its sender the connection.
  GuardedSocket(zmq::socket_type type, u64 largest_part);
  ~GuardedSocket();

  zmq::socket_t& operator*() { return socket_; }
  zmq::socket_t* operator->() { return &socket_; }

  // Once, after setting the socket's options. Throws an InputError.
  void attach(const Endpoint& endpoint);
  // ZeroMQ never connects again to a peer that it hung up on. Call this whenever no message is waiting.
  void reconnect_if_dropped();
  // Returns the troubles since the last call.
  std::vector<Trouble> take_troubles();
  // Waits out the socket's linger, which is 0 unless it was set.
  void close();

 private:
  class Guard;

  u64 largest_part_;
  zmq::context_t context_;
  zmq::socket_t socket_;
  std::unique_ptr<Guard> guard_;
};

}  // namespace sluice
