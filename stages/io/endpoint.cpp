#include "sluice/stages/io/endpoint.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "sluice/pipeline/system/descriptor.hpp"
#include "sluice/stages/io/host_port.hpp"

namespace sluice {
namespace {

constexpr std::string_view kIpc = "ipc://";
constexpr std::string_view kTcp = "tcp://";

// Only a refusal shows that: a socket of another kind or another user fails in other ways, and may be in use.
bool is_abandoned(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
         errno == ECONNREFUSED;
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

// ZeroMQ connects to host names, but binds only to interfaces.
std::string as_bound(const std::string& address) {
  constexpr std::string_view kLocalhost = "tcp://localhost:";
  return address.starts_with(kLocalhost) ? "tcp://127.0.0.1:" + address.substr(kLocalhost.size()) : address;
}

template <class Attach>
void attach_to(zmq::socket_t& socket, std::string_view verb, const std::string& address, const Attach& attach) {
  check_address(address);
  try {
    socket.set(zmq::sockopt::ipv6, address.find('[') != std::string::npos);
    attach();
  } catch (const zmq::error_t& error) {
    throw InputError(fmt::format("cannot {} {}: {}", verb, address, error.what()));
  }
}

}  // namespace

void check_address(const std::string& address) {
  // ZeroMQ reads as many digits as it can and wraps at 65536, so a slip would open some other port.
  const std::string_view port = std::string_view(address).substr(address.rfind(':') + 1);
  const bool is_tcp = address.starts_with(kTcp) && (port == "*" || parse_port(port));
  const bool is_ipc = address.starts_with(kIpc) && address.size() > kIpc.size();
  if (!is_tcp && !is_ipc) {
    throw InputError(
        fmt::format("'{}' is not an address like tcp://127.0.0.1:5555 or ipc:///run/sluice.sock", address));
  }
}

void bind_socket(zmq::socket_t& socket, const std::string& address) {
  check_ipc_path(address);
  attach_to(socket, "bind", address, [&] { socket.bind(as_bound(address)); });
}

void connect_socket(zmq::socket_t& socket, const std::string& address) {
  attach_to(socket, "connect to", address, [&] { socket.connect(address); });
}

bool binds_locally(const std::string& address) {
  if (!address.starts_with(kTcp)) return address.starts_with(kIpc);
  std::string rest = address.substr(kTcp.size());
  if (rest.ends_with(":*")) rest.back() = '0';
  const std::optional<HostPort> bound = HostPort::parse(rest);
  return bound && bound->is_loopback();
}

void EndpointSettings::declare(Parameters& parameters) {
  parameters.add("bind", bind_, "The address to listen on, as in `tcp://127.0.0.1:5555`.");
  parameters.add("connect", connect_, "In place of `bind`: the address to connect to.");
  parameters.add("key", key_files_.own, "This end's secret key file, from `sluice keygen`. It turns CURVE on.");
  parameters.add("clients", key_files_.clients,
                 "With `bind` and `key`: the public key files of those who may connect.");
  parameters.add("server_key", key_files_.server, "With `connect` and `key`: the other end's public key file.");
}

Endpoint EndpointSettings::check(Checker& check) const {
  const bool binds = !check.given("connect");
  const std::string key = binds ? "bind" : "connect";
  Endpoint endpoint{.address = binds ? bind_ : connect_, .binds = binds, .origin = check.origin(key)};
  if (check.given("bind") == check.given("connect")) {
    check.refuse(key, "give exactly one of 'bind' and 'connect'");
    return endpoint;
  }
  check.attempt(key, [&] { check_address(endpoint.address); });
  endpoint.keys = key_files_.load(binds, {"key", "server_key", "clients"}, check);
  return endpoint;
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
