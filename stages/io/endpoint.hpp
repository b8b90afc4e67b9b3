#pragma once

#include <zmq.hpp>

#include "sluice/pipeline/component.hpp"

namespace sluice {

// Where a ZeroMQ socket binds or connects.
class Endpoint {
 public:
  void declare(Parameters& parameters);
  void check(Checker& check);
  // Throws an InputError.
  void attach(zmq::socket_t& socket) const;

  [[nodiscard]] const std::string& address() const { return bind_.empty() ? connect_ : bind_; }

 private:
  std::string bind_;
  std::string connect_;
  Origin origin_;
};

// These throw an InputError.
void bind_socket(zmq::socket_t& socket, const std::string& address);
void connect_socket(zmq::socket_t& socket, const std::string& address);

// Whether a message is ready within `timeout`.
bool wait_for_message(zmq::socket_t& socket, Duration timeout);

}  // namespace sluice
