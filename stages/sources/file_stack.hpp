// Files side by side, each a channel. A frame exists only where every file has it.
#pragma once

#include "sluice/stages/sources/file_feed.hpp"

namespace sluice {

// Sets each part's `step`: the frames by which it begins after the earliest.
StreamInfo plan_stack(std::span<FilePart> parts, bool ignore_times, Checker& check);

// Frames are matched by event number if every file has them, and otherwise by frame number.
std::unique_ptr<FileFeed> open_stack(std::span<FilePart> parts, bool ignore_times, const FeedContext& context);

}  // namespace sluice
