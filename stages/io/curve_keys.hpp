// Keys for CURVE, ZeroMQ's encryption and authentication, in the certificate files that pyzmq and CZMQ use.
#pragma once

#include <set>
#include <span>

#include "sluice/pipeline/settings/checker.hpp"

namespace sluice {

// All in Z85, and all empty for a socket without CURVE. The end that binds is the server.
struct CurveKeys {
  std::string own_public;
  std::string own_secret;
  std::string server;
  std::set<std::string> clients;

  [[nodiscard]] bool empty() const { return own_secret.empty(); }
};

// What the three settings are called where they were typed.
struct KeyNames {
  std::string own;
  std::string server;
  std::string clients;
};

struct KeyFiles {
  std::filesystem::path own;
  std::filesystem::path server;
  std::vector<std::filesystem::path> clients;

  // No message quotes a file's contents.
  [[nodiscard]] CurveKeys load(bool binds, const KeyNames& names, Checker& check) const;
};

// Writes a new pair as NAME.key and NAME.key_secret, or neither, and returns those paths. Throws an InputError.
std::pair<std::string, std::string> write_key_pair(const std::string& name);

// Spells a key's 32 bytes as text.
std::string key_as_text(std::span<const std::uint8_t, 32> key);

}  // namespace sluice
