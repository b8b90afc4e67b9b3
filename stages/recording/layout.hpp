// The bytes of a recording. docs/recording.md describes them for other readers.
#pragma once

#include <string_view>

#include "sluice/pipeline/stream.hpp"
#include "sluice/stages/io/checksum.hpp"

namespace sluice::recording {

inline constexpr std::string_view kSignature = "\x89SLUICE\n";
inline constexpr u64 kVersion = 1;
inline constexpr u64 kOpeningBytes = 16;  // those two
inline constexpr u64 kAlignment = 8;
inline constexpr u64 kMarker = 0x445243455218d3a7;
// A record this size is checked while it is still in the cache.
inline constexpr u64 kUsualRecordBytes = u64{512} << 10U;

// NOLINTNEXTLINE(performance-enum-size): its size is the format's
enum class Kind : u32 { description = 1, frames = 2, change = 3, end = 4, observation = 5 };

struct StoredLabel {
  u64 event;
  u64 timestamp;
  u64 present;  // 1 for the first, 2 for the second

  static StoredLabel of(const FrameLabel& label) {
    return {label.event, label.timestamp, (label.has_event ? 1U : 0U) | (label.has_timestamp ? 2U : 0U)};
  }
  [[nodiscard]] FrameLabel label() const { return {event, timestamp, (present & 1U) != 0, (present & 2U) != 0}; }
};

// A hit is its frame, its cell and its fields, each in 64 bits.
inline u64 bytes_of_hit(const TableInfo& table) {
  return (2 + table.columns.size()) * sizeof(u64);
}

constexpr u64 aligned(u64 bytes) {
  return ceil_to(bytes, kAlignment);
}

struct Header {
  static constexpr u32 kAfterDrop = 1;
  static constexpr u32 kLabelled = 2;

  u64 marker = kMarker;
  Kind kind{};
  u32 flags = 0;
  Position first{};  // for a record with no frames, the position after the latest
  u64 frames = 0;
  u64 arrival_ns = 0;
  u64 latest_setting = 0;  // the offset of the latest change of settings, this one included
  u64 unkept_frames = 0;   // so far
  u64 payload_bytes = 0;
  u64 payload_checksum = 0;
  u64 own_checksum = 0;

  [[nodiscard]] Position end() const { return {first.restarts, first.frame + frames}; }
  [[nodiscard]] u64 record_bytes() const { return sizeof(Header) + aligned(payload_bytes); }
  [[nodiscard]] u64 label_bytes() const { return (flags & kLabelled) != 0 ? frames * sizeof(StoredLabel) : 0; }

  // Seeded with its place, so that samples which look like a header are never taken for one.
  [[nodiscard]] u64 checksum_at(u64 offset) const {
    return checksum(std::as_bytes(std::span(this, 1)).first(sizeof(Header) - sizeof own_checksum), offset);
  }
  // Labels follow the samples, and are read into other memory.
  [[nodiscard]] static u64 checksum_of(std::span<const std::byte> content, std::span<const std::byte> labels) {
    return labels.empty() ? checksum(content) : checksum(labels, checksum(content));
  }
};

static_assert(sizeof(Header) == 88 && sizeof(StoredLabel) == 24);

}  // namespace sluice::recording
