// The address and the keys of a ZeroMQ socket, and the parameters that set them.
#pragma once

#include <zmq.hpp>

#include "sluice/pipeline/component.hpp"
#include "sluice/stages/io/curve_keys.hpp"

namespace sluice {

// Where a ZeroMQ socket binds or connects, and with what keys.
struct Endpoint {
  std::string address;
  bool binds = false;
  CurveKeys keys{};
  Origin origin{};
};

// An endpoint as a source's or a sink's parameters.
class EndpointSettings {
 public:
  void declare(Parameters& parameters);
  Endpoint check(Checker& check) const;

 private:
  std::string bind_;
  std::string connect_;
  KeyFiles key_files_;
};

// A bad address is an InputError, as is one that cannot be bound or connected.
void check_address(const std::string& address);
void bind_socket(zmq::socket_t& socket, const std::string& address);
void connect_socket(zmq::socket_t& socket, const std::string& address);

// Whether binding it is sure to let no other machine in.
bool binds_locally(const std::string& address);

// Whether a message is ready within `timeout`.
bool wait_for_message(zmq::socket_t& socket, Duration timeout);

}  // namespace sluice
