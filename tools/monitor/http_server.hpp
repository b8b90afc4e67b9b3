// The monitor's read-only web server.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sluice/kernels/portable.hpp"
#include "sluice/stages/io/host_port.hpp"

namespace sluice {

// A numeric HOST:PORT, or a port on 127.0.0.1. Throws an InputError.
HostPort parse_http_address(const std::string& text);

struct HttpReply {
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  int status = 200;
};

// Answers GET and HEAD, with bounds on the size, the duration and the number of requests.
class HttpServer : Immovable {
 public:
  // Called on many threads at once. `seen` is the query parameter of that name.
  using Answer = std::function<HttpReply(const std::string& path, const std::string& seen)>;

  // Throws an InputError if the address cannot be had. Port 0 takes any that is free.
  // Its threads all descend from one, which calls `prepare_thread` first.
  static std::unique_ptr<HttpServer> start(const HostPort& wanted, Answer answer,
                                           const std::function<void()>& prepare_thread);
  // It waits for no client.
  virtual ~HttpServer() = default;

  HostPort address;  // with the port that it got
};

}  // namespace sluice
