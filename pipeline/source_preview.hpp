// A source's first frames, for a stage that checks at planning what it assumes of them.
#pragma once

#include "sluice/pipeline/source.hpp"

namespace sluice {

// Nothing is read until a stage asks.
struct SourcePreview {
  Source& source;
  StreamInfo stream;

  // Up to this many whole frames. A live source and a pipe have none to show.
  [[nodiscard]] std::vector<std::byte> first_frames(u64 frames) const {
    std::vector<std::byte> bytes(frames * stream.frame_bytes());
    bytes.resize(source.preview(bytes) * stream.frame_bytes());
    return bytes;
  }
};

}  // namespace sluice
