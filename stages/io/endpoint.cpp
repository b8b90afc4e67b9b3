#include "sluice/stages/io/endpoint.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <charconv>
#include <thread>

namespace sluice {
namespace {

constexpr std::string_view kIpc = "ipc://";

// ZeroMQ reads as many digits as it can and wraps at 65536, so a slip would open some other port.
bool is_port(std::string_view text) {
  std::uint16_t port = 0;
  const auto [after, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  return text == "*" || (error == std::errc{} && after == text.data() + text.size());
}

void check_form(const std::string& address) {
  const bool has_port = is_port(std::string_view(address).substr(address.rfind(':') + 1));
  const bool is_tcp = address.starts_with("tcp://") && has_port;
  const bool is_ipc = address.starts_with(kIpc) && address.size() > kIpc.size();
  if (!is_tcp && !is_ipc) {
    throw InputError(
        fmt::format("'{}' is not an address like tcp://127.0.0.1:5555 or ipc:///run/sluice.sock", address));
  }
}

// Only a refusal shows that: a socket of another kind or another user fails in other ways, and may be in use.
bool is_abandoned(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const bool refused =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 && errno == ECONNREFUSED;
  close(probe);
  return refused;
}

// ZeroMQ would delete whatever is at an ipc path: a file, or another program's live socket.
void check_ipc_path(const std::string& address) {
  if (!address.starts_with(kIpc)) return;
  const std::string path = address.substr(kIpc.size());
  std::error_code ignored;
  const auto status = std::filesystem::symlink_status(path, ignored);
  if (!std::filesystem::exists(status)) return;
  if (!std::filesystem::is_socket(status))
    throw InputError(fmt::format("cannot bind {}: that would delete the file there", address));
  if (!is_abandoned(path)) throw InputError(fmt::format("cannot bind {}: Address already in use", address));
}

template <class Attach>
void attach_to(zmq::socket_t& socket, std::string_view verb, const std::string& address, const Attach& attach) {
  check_form(address);
  try {
    socket.set(zmq::sockopt::ipv6, address.find('[') != std::string::npos);
    attach();
  } catch (const zmq::error_t& error) {
    throw InputError(fmt::format("cannot {} {}: {}", verb, address, error.what()));
  }
}

}  // namespace

void bind_socket(zmq::socket_t& socket, const std::string& address) {
  check_ipc_path(address);
  // ZeroMQ connects to host names, but binds only to interfaces.
  constexpr std::string_view kLocalhost = "tcp://localhost:";
  const std::string numeric =
      address.starts_with(kLocalhost) ? "tcp://127.0.0.1:" + address.substr(kLocalhost.size()) : address;
  attach_to(socket, "bind", address, [&] { socket.bind(numeric); });
}

void connect_socket(zmq::socket_t& socket, const std::string& address) {
  attach_to(socket, "connect to", address, [&] { socket.connect(address); });
}

void Endpoint::declare(Parameters& parameters) {
  parameters.add("bind", bind_, "The address to listen on, as in `tcp://127.0.0.1:5555`.");
  parameters.add("connect", connect_, "In place of `bind`: the address to connect to.");
}

void Endpoint::check(Checker& check) {
  const std::string key = check.given("connect") ? "connect" : "bind";
  origin_ = check.origin(key);
  if (check.given("bind") == check.given("connect"))
    return check.refuse(key, "give exactly one of 'bind' and 'connect'");
  check.attempt(key, [&] { check_form(address()); });
}

void Endpoint::attach(zmq::socket_t& socket) const {
  try {
    bind_.empty() ? connect_socket(socket, connect_) : bind_socket(socket, bind_);
  } catch (const InputError& error) {
    throw InputError(origin_, error.what());
  }
}

bool wait_for_message(zmq::socket_t& socket, Duration timeout) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(timeout);
  zmq::pollitem_t item{socket.handle(), 0, ZMQ_POLLIN, 0};
  const int ready = zmq_poll(&item, 1, milliseconds.count());
  if (ready < 0 && zmq_errno() != EINTR) throw zmq::error_t();
  if (ready == 0 && milliseconds.count() == 0) std::this_thread::sleep_for(timeout);  // finer than ZeroMQ can wait
  return ready > 0;
}

}  // namespace sluice
