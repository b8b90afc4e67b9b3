// Network addresses as people type them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sluice {

// The whole text, in digits.
std::optional<std::uint16_t> parse_port(std::string_view text);

struct HostPort {
  std::string host;  // without brackets
  std::uint16_t port = 0;

  // HOST:PORT, or [HOST]:PORT for a host with colons in it.
  static std::optional<HostPort> parse(std::string_view text);

  // `localhost` becomes 127.0.0.1, whatever a name service says, so that both ends mean the same.
  [[nodiscard]] HostPort with_localhost_resolved() const;
  [[nodiscard]] bool is_numeric() const;
  // No name is looked up, so it is false for all but `localhost`.
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string describe() const;
};

}  // namespace sluice
