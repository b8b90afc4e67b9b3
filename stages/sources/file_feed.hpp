// How the file source reads its files: one alone, or several in a row.
#pragma once

#include <functional>

#include "sluice/kernels/widen/row_scales.hpp"
#include "sluice/pipeline/settings/checker.hpp"
#include "sluice/stages/formats/format.hpp"

namespace sluice {

// One file, as it was found before the run.
struct FilePart {
  std::filesystem::path path;
  const FileFormat* format;
  FormatOptions options;
  bool is_pipe;
  StreamInfo stream;
  std::unique_ptr<FrameReader> reader;  // if it is still open and unread
  Seam seam;
  i64 step = 0;  // the frames lost before it, or if negative, those that it repeats
  bool scaled_on_host = false;
  std::unique_ptr<InputFile> unpacked;  // its contents, if they are kept so as to be unpacked only once

  [[nodiscard]] bool takes(std::string_view key) const {
    return std::ranges::find(format->option_keys, key) != format->option_keys.end();
  }
};

std::string about(const std::filesystem::path& path, std::string_view message);

template <class Step>
auto naming(const std::filesystem::path& path, const Step& step) {
  try {
    return step();
  } catch (const InputError& error) {
    throw InputError(about(path, error.what()));
  }
}

// What one read gave.
struct Delivery {
  u64 frames = 0;                     // may be 0 before the end
  std::vector<FrameLabel> labels;     // for each frame, or none
  const RowScales* scales = nullptr;  // for all of them, until the next read
  u64 gap = 0;                        // frames lost after them
  GapDetail gap_detail;

  void clear() {
    frames = gap = 0;
    gap_detail = {};
    labels.clear();
    scales = nullptr;
  }
};

struct FeedContext {
  Crew& helpers;
  std::optional<Duration> follow_timeout;
  std::function<void(const std::string& cause, const std::string& warning)> incident;
  bool others_read_skipped = false;  // see FrameReader
  // Told of a file that is mostly damaged. The other files are still read.
  std::function<void(const InputError& cause)> fail_at_end = [](const InputError& /*cause*/) {};
};

// The frames of one or more files. A failure is an InputError that names the file.
class FileFeed : Immovable {
 public:
  virtual ~FileFeed() = default;

  [[nodiscard]] virtual bool finished() const = 0;
  // Whether read() may be called, after waiting up to `timeout` for that.
  virtual bool wait(Duration timeout) = 0;
  // `into` has room for a frame or more.
  virtual void read(std::span<std::byte> into, Delivery& delivery) = 0;
  // See FrameReader::skip.
  virtual u64 skip(u64 /*frames*/) { return 0; }
  // Called once, finished or not. It counts the damaged files.
  virtual void close() = 0;
};

// Gives files that store the same kind of values in different ways a type in common.
void reconcile(std::span<FilePart> parts);

// Sets each part's `step`.
StreamInfo plan_series(std::span<FilePart> parts, bool ignore_times, Checker& check);

// After that: the frames before each part but the first, as far as that is known.
std::vector<u64> seams_of(std::span<const FilePart> parts);

// The parts and the context must outlive the feed.
std::unique_ptr<FileFeed> open_part(FilePart& part, const FeedContext& context);
std::unique_ptr<FileFeed> open_series(std::span<FilePart> parts, const FeedContext& context);

}  // namespace sluice
