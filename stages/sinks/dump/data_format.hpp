// The formats that a dump's samples are stored in.
#pragma once

#include <memory>

#include "sluice/stages/sinks/dump/dump.hpp"

namespace sluice::dumps {

// Each name is the files' ending too.
enum class Format : std::uint8_t { automatic, npy, fil, dada, guppi, vdif };
constexpr auto enum_names(Format /*tag*/) {
  return std::array<std::string_view, 6>{"auto", "npy", "fil", "dada", "guppi", "vdif"};
}

// Settles `auto`. Throws an InputError if another format does not suit the stream.
Format choose_format(const StreamInfo& source, Format wanted);

// Source frames on their way into a file. They are whole units.
struct Chunk {
  const std::byte* samples;
  u64 file_first;  // the number of the file's first frame
  u64 offset;      // of these frames from there
  u64 frames;
};

// In each function, `stream` is stored() with the dump's own date and pointing.
class DataFormat : Immovable {
 public:
  static std::unique_ptr<DataFormat> make(const StreamInfo& source, Format chosen);
  virtual ~DataFormat() = default;

  // The frames as a search of the file gets them.
  [[nodiscard]] virtual const StreamInfo& stored() const = 0;
  // The frames of a packet or a block. A file begins and ends at multiples of it.
  [[nodiscard]] virtual u64 unit_frames() const { return 1; }
  // For whole units, without the file's header.
  [[nodiscard]] virtual u64 bytes_of(u64 frames) const { return frames * stored().frame_bytes(); }
  // Its length does not depend on the extent.
  [[nodiscard]] virtual std::string header(const StreamInfo& /*stream*/, const Extent& /*extent*/) const { return ""; }
  // The result is valid until the next call.
  virtual std::string_view encode(const StreamInfo& stream, const Chunk& chunk) = 0;
};

}  // namespace sluice::dumps
