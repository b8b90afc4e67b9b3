#include "sluice/tools/monitor/http_server.hpp"

#include <httplib.h>
#include <poll.h>

#include <future>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostConnections = 64;
constexpr size_t kMostRequestBytes = 16384;
constexpr Duration kTimeToAsk = 5s;
constexpr Duration kTimeToFinish = 15s;

// The header may leave out the port.
bool names_loopback(const std::string& host_header) {
  std::optional<HostPort> named = HostPort::parse(host_header);
  if (!named) named = HostPort::parse(host_header + ":80");
  return named && named->is_loopback();
}

// httplib's own stream limits neither the headers nor a client that sends a byte now and then.
class BoundedStream final : public httplib::Stream {
 public:
  BoundedStream(int socket, const std::atomic<bool>& closing) : socket_(socket), closing_(closing) {}
  BoundedStream(const BoundedStream&) = delete;
  BoundedStream& operator=(const BoundedStream&) = delete;
  // Closing with bytes unread would reset the connection, and the client could lose the reply.
  ~BoundedStream() override {
    shutdown(socket_, SHUT_WR);
    while (receive()) {
    }
    close(socket_);
  }

  [[nodiscard]] bool is_readable() const override { return wait_for(POLLIN, kTimeToAsk); }
  [[nodiscard]] bool is_writable() const override { return wait_for(POLLOUT, kTimeToFinish); }
  [[nodiscard]] int socket() const override { return socket_; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}

  ssize_t read(char* to, size_t size) override {
    if (taken_ == received_ && !receive()) return -1;
    size = std::min(size, received_ - taken_);
    std::memcpy(to, &request_[std::exchange(taken_, taken_ + size)], size);
    return static_cast<ssize_t>(size);
  }

  ssize_t write(const char* from, size_t size) override {
    for (size_t sent = 0; sent < size;) {
      const ssize_t more = is_writable() ? send(socket_, from + sent, size - sent, MSG_NOSIGNAL | MSG_DONTWAIT) : -1;
      if (more <= 0) return -1;
      sent += more;
    }
    return static_cast<ssize_t>(size);
  }

 private:
  [[nodiscard]] bool wait_for(short event, Duration allowed) const {
    constexpr int kMillisecondsBetweenChecks = 100;
    pollfd watched{.fd = socket_, .events = event};
    while (!closing_ && Clock::now() < opened_ + allowed) {
      if (poll(&watched, 1, kMillisecondsBetweenChecks) > 0) return true;
    }
    return false;
  }

  bool receive() {
    if (received_ == request_.size() || !is_readable()) return false;
    const ssize_t more = recv(socket_, &request_[received_], request_.size() - received_, MSG_DONTWAIT);
    received_ += std::max<ssize_t>(more, 0);
    return more > 0;
  }

  int socket_;
  const std::atomic<bool>& closing_;
  Clock::time_point opened_ = Clock::now();
  std::array<char, kMostRequestBytes> request_{};
  size_t received_ = 0;
  size_t taken_ = 0;
};

}  // namespace

HostPort parse_http_address(const std::string& text) {
  const std::optional<HostPort> typed = HostPort::parse(parse_port(text) ? "localhost:" + text : text);
  if (!typed || !typed->with_localhost_resolved().is_numeric())
    throw InputError("'" + text + "' is not a port or a numeric address like 127.0.0.1:8080 or [::1]:8080");
  return typed->with_localhost_resolved();
}

class HttpServer::Listener final : public httplib::Server {
 public:
  Listener(Answer answer, bool on_loopback) : answer_(std::move(answer)), on_loopback_(on_loopback) {
    new_task_queue = [] { return new httplib::ThreadPool(1); };
    // Its default, SO_REUSEPORT, would quietly share a port with another run.
    set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    set_tcp_nodelay(true);
    set_default_headers({{"Content-Security-Policy",
                          "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                          "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Cross-Origin-Resource-Policy", "same-origin"},
                         {"Cache-Control", "no-store"},
                         {"Allow", "GET, HEAD"}});
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      const HttpReply reply = reply_to(request);
      response.status = reply.status;
      response.set_content(reply.body, reply.type);
      return HandlerResponse::Handled;
    });
  }

  ~Listener() override {
    closing_ = true;
    // stop() does nothing until the thread has begun to listen.
    while (accepting_.valid() && accepting_.wait_for(1ms) != std::future_status::ready) {
      if (is_running() && svr_sock_ != INVALID_SOCKET) stop();
    }
    connections_.clear();
  }

  // Returns the port.
  std::uint16_t start(const HostPort& address, const std::function<void()>& prepare_thread) {
    const int port = address.port == 0 ? bind_to_any_port(address.host) : address.port;
    if (port < 0 || (address.port != 0 && !bind_to_port(address.host, port))) {
      const std::string cause = last_system_error();
      throw InputError("cannot serve the monitor on " + address.describe() + ": " + cause);
    }
    ::listen(svr_sock_, kMostConnections);  // its own backlog is less than one browser opens at once
    accepting_ = std::async(std::launch::async, [this, prepare_thread] {
      prepare_thread();
      listen_after_bind();
    });
    return static_cast<std::uint16_t>(port);
  }

 private:
  // Each connection has a thread, so that one that stalls holds up no other.
  bool process_and_close_socket(int socket) override {
    connections_.remove_if([](const auto& served) { return served.wait_for(0s) == std::future_status::ready; });
    try {
      if (connections_.size() < kMostConnections) {
        connections_.push_back(std::async(std::launch::async, [this, socket] { serve(socket); }));
        return true;
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): with no thread to spare, it is turned away
    }
    close(socket);
    return false;
  }

  void serve(int socket) {
    BoundedStream stream(socket, closing_);
    bool closed = false;
    process_one(stream, closed, [](httplib::Request& request) {
      // Compressing would cost far more than all the rest, and ranges can multiply a reply.
      request.headers.erase("Accept-Encoding");
      request.ranges.clear();
    });
  }

  // Later versions of the library also take the two ends' addresses.
  template <class Prepare>
  void process_one(httplib::Stream& stream, bool& closed, const Prepare& prepare) {
    constexpr bool kLast = true;
    if constexpr (requires { process_request(stream, kLast, closed, prepare); }) {
      process_request(stream, kLast, closed, prepare);
    } else {
      process_request(stream, "", 0, "", 0, kLast, closed, prepare);
    }
  }

  [[nodiscard]] HttpReply reply_to(const httplib::Request& request) const {
    if (request.method != "GET" && request.method != "HEAD")
      return {.body = "the monitor is read-only\n", .status = 405};
    // Or any web site could read it, by pointing a name of its own at this machine.
    if (on_loopback_ && request.has_header("Host") && !names_loopback(request.get_header_value("Host")))
      return {.body = "ask for this monitor as localhost, or by its loopback address\n", .status = 403};
    return answer_(request.path, request.get_param_value("seen"));
  }

  Answer answer_;
  bool on_loopback_;
  std::atomic<bool> closing_ = false;
  std::future<void> accepting_;
  std::list<std::future<void>> connections_;  // the pool's one thread has them while it runs
};

HttpServer::HttpServer(const HostPort& address, Answer answer, const std::function<void()>& prepare_thread)
    : address_(address), listener_(std::make_unique<Listener>(std::move(answer), address.is_loopback())) {
  address_.port = listener_->start(address, prepare_thread);
}

HttpServer::~HttpServer() = default;

}  // namespace sluice
