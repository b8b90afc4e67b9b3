// The JSON header with which a sender describes its frames.
#pragma once

#include "sluice/pipeline/stream.hpp"

namespace sluice {

// The first part of a ZeroMQ message of two, or the text of a UDP description packet.
struct WireHeader {
  std::optional<u64> first;
  std::vector<FrameLabel> labels;  // for each frame, or none

  // For a message of so many frames. Throws an InputError, also if it describes other frames than the stream's.
  static WireHeader parse(std::string_view text, u64 frames, const StreamInfo& stream);
  // The members with which a sender describes its frames, as in `"dtype":"int16","shape":[8],"complex":false`.
  static std::string describe(const StreamInfo& stream);
};

}  // namespace sluice
