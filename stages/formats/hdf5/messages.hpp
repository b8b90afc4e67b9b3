// What Sluice and the program sluice-hdf5 say to each other. Both include this file.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <optional>
#include <vector>

#include "sluice/kernels/base/sample_type.hpp"

namespace sluice::hdf5 {

// The descriptors that the program starts with.
inline constexpr int kSocketDescriptor = 3;
inline constexpr int kSlotsDescriptor = 4;
inline constexpr int kFileDescriptor = 5;

// Samples come through shared memory, so that the program fills one slot while Sluice empties another.
inline constexpr u64 kSlots = 4;
inline constexpr u64 kSlotBytes = u64{2} << 20U;

// A request has one of these as "ask", and its reply has an "answer" or a "refusal".
enum class Ask : std::uint8_t {
  arrays,      // the names of all datasets that have an axis
  attributes,  // those of "keys" that the object "name" has, if they are one number or one string
  members,     // the names in the records of the dataset "name", if it holds any
  open,        // the Layout of the dataset "name" or of its "member", or null if there is none
  read,        // fills "slot" with the box of that dataset that has this "start" and "count"
  cache,       // sizes the cache of its chunks for boxes of this "count", in place of whole frames
};

struct Layout {
  std::vector<u64> shape;
  SampleType type = SampleType::float32;
  bool complex = false;
  u64 offset = 0;            // in the file, if the samples lie there just as they would in memory; else 0
  u64 unwritten_frames = 0;  // that the dataset claims beyond `shape`
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Layout, shape, type, complex, offset, unwritten_frames)

// A message is its length and then MessagePack, whose strings need not be UTF-8. Returns whether it was sent.
inline bool send_message(int socket, const nlohmann::json& message) {
  const std::vector<std::uint8_t> bytes = nlohmann::json::to_msgpack(message);
  const auto send_all = [&](const void* data, size_t size) {
    for (const char* at = static_cast<const char*>(data); size > 0;) {
      const ssize_t count = TEMP_FAILURE_RETRY(send(socket, at, size, MSG_NOSIGNAL));
      if (count < 0) return false;
      at += count;
      size -= count;
    }
    return true;
  };
  const auto size = static_cast<u32>(bytes.size());
  return send_all(&size, sizeof size) && send_all(bytes.data(), bytes.size());
}

// Nothing once the other side has gone.
inline std::optional<nlohmann::json> receive_message(int socket) {
  const auto receive_all = [&](void* data, size_t size) {
    for (char* at = static_cast<char*>(data); size > 0;) {
      const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, at, size, 0));
      if (count <= 0) return false;
      at += count;
      size -= count;
    }
    return true;
  };
  u32 size = 0;
  if (!receive_all(&size, sizeof size)) return std::nullopt;
  std::vector<std::uint8_t> bytes(size);
  if (!receive_all(bytes.data(), size)) return std::nullopt;
  return nlohmann::json::from_msgpack(bytes);
}

}  // namespace sluice::hdf5
