#pragma once

#include "sluice/pipeline/stream.hpp"

namespace sluice {

// The first part of a ZeroMQ message of two.
struct WireHeader {
  std::optional<u64> first;
  std::vector<FrameLabel> labels;  // for each frame, or none

  // For a message of so many frames. Throws an InputError.
  static WireHeader parse(std::string_view text, u64 frames);
};

}  // namespace sluice
