// Reads a file through the file source, and so sees exactly what a pipeline would get.
#pragma once

#include "sluice/config/overrides.hpp"
#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/position.hpp"

namespace sluice {

// Puts these files in place of a pipeline's source. Each setting is KEY=VALUE, for a key of the file source.
Overrides overrides_to_read(const std::vector<std::string>& paths, const std::vector<std::string>& settings);

// `pipeline` gives the keys that `--input` would keep, and `files` are the caller's own.
Plan plan_reading(const std::vector<std::string>& paths, const std::vector<std::string>& settings,
                  std::vector<FileUse> files = {}, const Value& pipeline = {});

struct FramesRead {
  u64 frames = 0;
  u64 missing = 0;
};

// Gives `use` each block until the end, or until `use` returns false.
FramesRead read_blocks(Plan& plan, const std::function<bool(const Block&)>& use);

// Follows the frames that go into one array, so as to describe it.
class Excerpt {
 public:
  void add(const Position& first, u64 frames);
  [[nodiscard]] u64 frames() const { return frames_; }
  // From the description of the whole stream.
  [[nodiscard]] StreamInfo describe(StreamInfo stream) const;

 private:
  u64 first_ = 0;
  u64 frames_ = 0;
  bool has_break_ = false;
};

// For callers that put the frames into one array.
void warn_of_closed_gaps(const FramesRead& read);

}  // namespace sluice
