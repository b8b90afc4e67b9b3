// Lays out a dump's samples and its description.
#pragma once

#include <span>

#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/sinks/dump/dump.hpp"

namespace sluice::dumps {

enum class Format : std::uint8_t { automatic, npy, fil };
constexpr auto enum_names(Format /*tag*/) {
  return std::array<std::string_view, 3>{"auto", "npy", "fil"};
}

// What a dump's two files hold.
class Contents {
 public:
  // Throws an InputError if the format does not suit the stream. For `keeps_numbers`, see SideFile.
  Contents(const StreamInfo& source, Format format, bool keeps_numbers = false);

  [[nodiscard]] std::string extension() const;
  [[nodiscard]] u64 frame_bytes() const { return stored_.frame_bytes(); }
  // The header's length does not depend on the extent.
  [[nodiscard]] std::string header(const Dump& dump, const Extent& extent) const;
  // Gives the frames as they are stored. The result is valid until the next call.
  std::string_view samples(const std::byte* source_samples, u64 frames);
  // Gives the JSON for the file that holds this extent of the dump.
  [[nodiscard]] std::string description(const Dump& dump, const Extent& extent) const;

 private:
  [[nodiscard]] StreamInfo stream_of(const Dump& dump) const;

  Format format_;
  bool keeps_numbers_;
  NumpySamples values_;
  StreamInfo stored_;
};

// The answer to a request: a JSON object. Throws an InputError if no part was written.
std::string answer_request(std::span<const Part> parts, const Extent& held, u64 restarts);

}  // namespace sluice::dumps
