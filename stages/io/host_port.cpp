#include "sluice/stages/io/host_port.hpp"

#include <arpa/inet.h>

#include <charconv>

namespace sluice {

std::optional<std::uint16_t> parse_port(std::string_view text) {
  std::uint16_t port = 0;
  const auto [after, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  return error == std::errc{} && after == text.data() + text.size() ? std::optional(port) : std::nullopt;
}

std::optional<HostPort> HostPort::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view host = text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  const std::optional<std::uint16_t> port = parse_port(text.substr(colon + 1));
  if (!port || host.empty() || host.find_first_of(is_bracketed ? "[]/" : "[]/:") != std::string_view::npos)
    return std::nullopt;
  return HostPort{std::string(host), *port};
}

HostPort HostPort::with_localhost_resolved() const {
  return {host == "localhost" ? "127.0.0.1" : host, port};
}

bool HostPort::is_numeric() const {
  in6_addr either{};
  return inet_pton(AF_INET, host.c_str(), &either) == 1 || inet_pton(AF_INET6, host.c_str(), &either) == 1;
}

bool HostPort::is_loopback() const {
  const std::string number = with_localhost_resolved().host;
  if (in_addr v4{}; inet_pton(AF_INET, number.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  in6_addr v6{};
  return inet_pton(AF_INET6, number.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

std::string HostPort::describe() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

}  // namespace sluice
