#include "sluice/tools/monitor/http_server.hpp"

// One thread runs each io_context, so Asio's fences order nothing here, and ThreadSanitizer cannot compile them.
#define BOOST_ASIO_DISABLE_FENCED_BLOCK

#include <fcntl.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <future>
#include <list>
#include <sstream>
#include <thread>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr size_t kMostConnections = 64;
constexpr size_t kMostRequestBytes = 16384;
constexpr auto kTimeToAsk = 5s;
constexpr auto kTimeToFinish = 15s;

// The header may leave out the port.
bool names_loopback(const std::string& host_header) {
  std::optional<HostPort> named = HostPort::parse(host_header);
  if (!named) named = HostPort::parse(host_header + ":80");
  return named && named->is_loopback();
}

// Empty if the target, such as "/status?seen=7", has no such parameter.
std::string query_parameter(const std::string& target, const std::string& name) {
  const size_t before = std::min(target.find('?' + name + '='), target.find('&' + name + '='));
  if (before == std::string::npos) return "";
  const size_t first = target.find('=', before) + 1;
  return target.substr(first, target.find('&', first) - first);
}

std::string response_header(const HttpReply& reply) {
  http::response_header<> header;
  header.result(static_cast<unsigned>(reply.status));
  header.set("Content-Type", reply.type);
  header.set("Content-Length", std::to_string(reply.body.size()));
  header.set("Content-Security-Policy",
             "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
             "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
  header.set("X-Content-Type-Options", "nosniff");
  header.set("Cross-Origin-Resource-Policy", "same-origin");
  header.set("Cache-Control", "no-store");
  header.set("Allow", "GET, HEAD");
  header.set("Connection", "close");
  std::ostringstream text;
  text << header;
  return text.str();
}

// Serves one request. It has a thread of its own, because an answer may wait for news.
class HttpConnection : Immovable {
 public:
  // Throws if no thread or descriptor is to be had.
  HttpConnection(tcp::socket accepted, const HttpServer::Answer& answer, bool on_loopback)
      : answer_(answer), on_loopback_(on_loopback) {
    const tcp protocol = accepted.local_endpoint().protocol();
    socket_.assign(protocol, accepted.release());
    socket_.set_option(tcp::no_delay(true));
    served_ = std::async(std::launch::async, [this] { serve(); });
  }
  ~HttpConnection() { events_.stop(); }

  [[nodiscard]] bool is_over() const { return served_.wait_for(0s) == std::future_status::ready; }

 private:
  void serve() {
    request_timer_.async_wait([this](error_code cancelled) {
      if (!cancelled) socket_.cancel();
    });
    asio::async_read_until(socket_, asio::dynamic_buffer(request_, kMostRequestBytes), "\r\n\r\n",
                           [this](error_code /*error*/, size_t bytes) { respond(asio::buffer(request_, bytes)); });
    events_.run_for(kTimeToFinish);
    socket_.close();
  }

  // `request` is empty if it came too slowly, or was too long.
  void respond(asio::const_buffer request) {
    request_timer_.cancel();
    http::request_parser<http::empty_body> parser;
    parser.header_limit(kMostRequestBytes);
    error_code malformed;
    parser.put(request, malformed);
    const HttpReply reply = malformed ? HttpReply{.body = "bad request\n", .status = 400} : reply_to(parser.get());
    response_ = response_header(reply);
    if (parser.get().method() != http::verb::head) response_ += reply.body;
    asio::async_write(socket_, asio::buffer(response_), [this](error_code /*error*/, size_t /*bytes*/) { linger(); });
  }

  // Closing with bytes unread would reset the connection, and the client could lose the response.
  void linger() {
    socket_.shutdown(tcp::socket::shutdown_send);
    request_.resize(kMostRequestBytes);
    asio::async_read(socket_, asio::buffer(request_), [](error_code /*error*/, size_t /*bytes*/) {});
  }

  [[nodiscard]] HttpReply reply_to(const http::request_header<>& request) const {
    if (request.method() != http::verb::get && request.method() != http::verb::head)
      return {.body = "the monitor is read-only\n", .status = 405};
    // Without this check, any web site could read the monitor by pointing a name of its own at this machine.
    if (on_loopback_ && request.count("Host") != 0 && !names_loopback(std::string(request["Host"])))
      return {.body = "ask for this monitor as localhost, or by its loopback address\n", .status = 403};
    const std::string target(request.target());
    return answer_(target.substr(0, target.find('?')), query_parameter(target, "seen"));
  }

  const HttpServer::Answer& answer_;
  bool on_loopback_;
  std::string request_;
  std::string response_;
  asio::io_context events_;
  tcp::socket socket_{events_};
  asio::steady_timer request_timer_{events_, kTimeToAsk};
  std::future<void> served_;  // last, since its thread uses the rest; a failure ends there, unread
};

class HttpListener final : public HttpServer {
 public:
  HttpListener(const HostPort& wanted, Answer answer, const std::function<void()>& prepare_thread)
      : answer_(std::move(answer)), acceptor_(events_, {asio::ip::make_address(wanted.host), wanted.port}) {
    address = {wanted.host, acceptor_.local_endpoint().port()};
    fcntl(acceptor_.native_handle(), F_SETFD, FD_CLOEXEC);
    accept_next();
    thread_ = std::jthread([this, prepare_thread] {
      prepare_thread();
      events_.run();
    });
  }
  ~HttpListener() override { events_.stop(); }

 private:
  void accept_next() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      connections_.remove_if([](const HttpConnection& connection) { return connection.is_over(); });
      if (error) {
        std::this_thread::sleep_for(10ms);  // a lack of descriptors would make this loop spin
      } else if (connections_.size() < kMostConnections) {
        admit(std::move(socket));
      }
      accept_next();
    });
  }

  void admit(tcp::socket socket) {
    try {
      connections_.emplace_back(std::move(socket), answer_, address.is_loopback());
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the client is turned away
    }
  }

  Answer answer_;
  asio::io_context events_;
  tcp::acceptor acceptor_;
  std::list<HttpConnection> connections_;
  std::jthread thread_;  // last, since it uses the rest
};

}  // namespace

HostPort parse_http_address(const std::string& text) {
  const std::optional<HostPort> typed = HostPort::parse(parse_port(text) ? "localhost:" + text : text);
  if (!typed || !typed->with_localhost_resolved().is_numeric())
    throw InputError("'" + text + "' is not a port or a numeric address like 127.0.0.1:8080 or [::1]:8080");
  return typed->with_localhost_resolved();
}

std::unique_ptr<HttpServer> HttpServer::start(const HostPort& wanted, Answer answer,
                                              const std::function<void()>& prepare_thread) {
  try {
    return std::make_unique<HttpListener>(wanted, std::move(answer), prepare_thread);
  } catch (const boost::system::system_error& error) {
    throw InputError("cannot serve the monitor on " + wanted.describe() + ": " + error.code().message());
  }
}

}  // namespace sluice
