#include "sluice/stages/io/curve_keys.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zmq.h>

#include <array>
#include <fstream>
#include <sstream>

#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr size_t kKeyLetters = 40;
constexpr std::streamsize kLargestFile = 64 << 10;
using KeyText = std::array<char, kKeyLetters + 1>;

struct Certificate {
  std::string public_key;
  std::string secret_key;
};

std::string in_quotes(const fs::path& path) {
  return "'" + path.string() + "'";
}

std::string trimmed(const std::string& text, const char* padding) {
  const size_t first = text.find_first_not_of(padding);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(padding) + 1 - first);
}

bool is_key(const std::string& text) {
  std::array<std::uint8_t, 32> bytes{};
  // The decoder indexes a table by each letter, and stops at a NUL.
  const auto printable = [](char letter) { return letter > ' ' && letter <= '~'; };
  return text.size() == kKeyLetters && std::ranges::all_of(text, printable) &&
         zmq_z85_decode(bytes.data(), text.c_str()) != nullptr;
}

Certificate read_certificate(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestFile, '\0');
  if (file) file.read(text.data(), kLargestFile);
  if (!file.is_open() || file.bad()) {
    const std::string cause = last_system_error();
    throw InputError("cannot read " + in_quotes(path) + ": " + cause);
  }
  text.resize(static_cast<size_t>(file.gcount()));

  Certificate certificate;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const size_t equals = line.find('=');
    const std::string name = trimmed(line.substr(0, equals), " \t");
    if (equals == std::string::npos || (name != "public-key" && name != "secret-key")) continue;
    std::string& key = name == "public-key" ? certificate.public_key : certificate.secret_key;
    if (!key.empty()) throw InputError(in_quotes(path) + " has more than one " + name + "; give each key a file");
    key = trimmed(line.substr(equals + 1), " \t\r'\"");
    if (!is_key(key)) throw InputError("the " + name + " in " + in_quotes(path) + " is not 40 letters of Z85");
  }
  if (certificate.public_key.empty() || text.size() == kLargestFile)
    throw InputError(in_quotes(path) + " is not a key file; `sluice keygen` makes them");
  return certificate;
}

Certificate read_pair(const fs::path& path) {
  Certificate pair = read_certificate(path);
  if (pair.secret_key.empty()) throw InputError(in_quotes(path) + " holds no secret key; give the .key_secret file");
  KeyText derived{};
  if (zmq_curve_public(derived.data(), pair.secret_key.c_str()) != 0 || pair.public_key != derived.data())
    throw InputError("the two keys in " + in_quotes(path) + " are not a pair");
  return pair;
}

std::string read_public_key(const fs::path& path) {
  const Certificate certificate = read_certificate(path);
  if (!certificate.secret_key.empty())
    throw InputError(in_quotes(path) + " holds a secret key, which should stay with its owner; give the .key file");
  return certificate.public_key;
}

bool is_readable_by(const fs::path& path, fs::perms readers) {
  std::error_code ignored;
  return (fs::status(path, ignored).permissions() & readers) != fs::perms::none;
}

void write_new_file(const std::string& path, const std::string& text, mode_t mode) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file && write(file.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size()) &&
      fsync(file.get()) == 0)
    return;
  const std::string cause = last_system_error();
  if (file) unlink(path.c_str());
  throw InputError("cannot write '" + path + "': " + cause);
}

}  // namespace

CurveKeys KeyFiles::load(bool binds, const KeyNames& names, Checker& check) const {
  if (check.faulty(names.own) || check.faulty(names.server) || check.faulty(names.clients)) return {};
  const std::string& peers = binds ? names.clients : names.server;
  const bool has_peers = binds ? !clients.empty() : !server.empty();
  if (binds ? !server.empty() : !clients.empty()) {
    check.refuse(binds ? names.server : names.clients,
                 std::string("the end that ") + (binds ? "binds" : "connects") + " takes '" + peers + "' instead");
    return {};
  }
  if (own.empty() && has_peers) check.refuse(peers, "this needs '" + names.own + "', this end's secret key file");
  if (!own.empty() && !has_peers) {
    check.refuse(names.own, "this needs '" + peers + "', the public key of " +
                                (binds ? "each client that is allowed" : "the end that binds"));
  }
  if (own.empty() || !has_peers) return {};

  CurveKeys keys;
  check.reads(names.own, own);
  check.attempt(names.own, [&] {
    Certificate pair = read_pair(own);
    keys = {std::move(pair.public_key), std::move(pair.secret_key)};
    // A group may share a key on purpose.
    if (is_readable_by(own, fs::perms::others_read))
      throw InputError("every user can read the secret key in " + in_quotes(own) + "; chmod 600 it");
    if (is_readable_by(own, fs::perms::group_read))
      check.warn(names.own, "other users can read the secret key in " + in_quotes(own) + "; chmod 600 it");
  });
  for (const fs::path& path : binds ? clients : std::vector{server}) {
    check.reads(peers, path);
    check.attempt(peers, [&] {
      if (binds) {
        keys.clients.insert(read_public_key(path));
      } else {
        keys.server = read_public_key(path);
      }
    });
  }
  return keys;
}

std::pair<std::string, std::string> write_key_pair(const std::string& name) {
  if (!fs::path(name).has_filename()) throw InputError("expected a name for the keys, as in 'shift' or 'keys/shift'");
  KeyText public_key{};
  KeyText secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0)
    throw InputError("this build of ZeroMQ has no CURVE");
  const std::string shared = std::string("curve\n    public-key = \"") + public_key.data() + "\"\n";
  const std::string public_path = name + ".key";
  const std::string secret_path = name + ".key_secret";
  write_new_file(public_path, "# A public CURVE key. Give it to the other end.\n" + shared, 0644);
  try {
    write_new_file(
        secret_path,
        "# A secret CURVE key. Give it to nobody.\n" + shared + "    secret-key = \"" + secret_key.data() + "\"\n",
        0600);
  } catch (const InputError&) {
    unlink(public_path.c_str());
    throw;
  }
  return {public_path, secret_path};
}

std::string key_as_text(std::span<const std::uint8_t, 32> key) {
  KeyText text{};
  return zmq_z85_encode(text.data(), key.data(), key.size());
}

}  // namespace sluice
