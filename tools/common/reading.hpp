// Reads a file through the file source, and so sees exactly what a pipeline would get, or what one of its stages gives.
#pragma once

#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/wording.hpp"

namespace sluice {

// Each setting is KEY=VALUE, for a key of the file source. `pipeline` gives the keys that `--input` would keep, and
// `files` are the caller's own. A dump's frames are numbered from 0.
Plan plan_reading(const std::vector<std::string>& paths, const std::vector<std::string>& settings,
                  std::vector<FileUse> files = {}, const Value& pipeline = {}, const Control::Warn& warn = log_warning);

// Makes the stream of this stage the one that read_blocks() gives. The pipeline's sinks and services are left out.
Plan plan_reading(PipelineSpec spec, const std::string& stage, const Origin& origin);

// The stream that read_blocks() will give.
const StreamInfo& stream_read_by(const Plan& plan);

// A pipe can be read only once.
inline bool is_pipe(const std::filesystem::path& path) {
  std::error_code unknown;
  return path == "-" || std::filesystem::is_fifo(path, unknown);
}

struct FramesRead {
  u64 frames = 0;
  u64 missing = 0;
};

// Gives `use` each block until the end, or until `use` returns false or `is_stopping` true.
FramesRead read_blocks(Plan& plan, const std::function<bool(const Block&)>& use, bool (*is_stopping)() = nullptr,
                       const Control::Warn& warn = log_warning);

// Follows the frames that go into one array, so as to describe it.
class Excerpt {
 public:
  void add(const Position& first, u64 frames) {
    if (frames_ == 0) first_ = first.frame;
    has_break_ = has_break_ || first != Position{0, first_ + frames_};
    frames_ += frames;
  }

  [[nodiscard]] u64 frames() const { return frames_; }
  // From the description of the whole stream.
  [[nodiscard]] StreamInfo describe(StreamInfo stream) const {
    stream.axes[0].length = frames_;
    if (auto& time = stream.axes[0].coordinate) time->start = time->at(first_);
    if (!has_break_) return stream;
    // Times after a closed gap would be early.
    stream.axes[0].coordinate.reset();
    stream.start_mjd.reset();
    return stream;
  }

 private:
  u64 first_ = 0;
  u64 frames_ = 0;
  bool has_break_ = false;
};

// For callers that put the frames into one array.
inline void warn_of_closed_gaps(const FramesRead& read) {
  if (read.missing > 0)
    log_warning("the input has gaps, which the array closes up, so that it has no times: " +
                counted(read.missing, "frame") + " missing");
}

}  // namespace sluice
