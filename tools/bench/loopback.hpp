// Free ports on the loopback interface, for measurements that use sockets.
#pragma once

#include "sluice/stages/io/endpoint.hpp"

namespace sluice::bench {

// Returns the address.
inline std::string bind_to_any_port(zmq::socket_t& socket) {
  bind_socket(socket, "tcp://127.0.0.1:*");
  return socket.get(zmq::sockopt::last_endpoint);
}

inline std::string unused_tcp_address() {
  zmq::context_t context;
  zmq::socket_t socket(context, zmq::socket_type::pub);
  return bind_to_any_port(socket);
}

}  // namespace sluice::bench
