#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace sluice {

struct HttpAddress {
  std::string host;  // numeric
  std::uint16_t port = 0;

  // HOST:PORT, or a port on 127.0.0.1. Throws an InputError.
  static HttpAddress parse(const std::string& text);

  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string describe() const;
};

struct HttpReply {
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  int status = 200;
};

// Answers GET and HEAD, with bounds on the size, the duration and the number of requests.
class HttpServer {
 public:
  // Called on many threads at once. `seen` is the query parameter of that name.
  using Answer = std::function<HttpReply(const std::string& path, const std::string& seen)>;

  // Throws an InputError if the address cannot be had. Port 0 takes any that is free.
  // Its threads all descend from one, which calls `prepare_thread` first.
  HttpServer(const HttpAddress& address, Answer answer, const std::function<void()>& prepare_thread);
  // Waits for no client.
  ~HttpServer();

  [[nodiscard]] const HttpAddress& address() const { return address_; }

 private:
  class Listener;

  HttpAddress address_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace sluice
