// What the parts of the dump sink pass to one another.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sluice/pipeline/stream.hpp"

namespace sluice::dumps {

// Why wanted frames are not in a file.
enum class Loss : std::uint8_t {
  start,
  end,
  gap,
  restart,
  no_longer_held,
  not_come_yet,
  too_long,
  too_slow,
  cap,
  disk_full,
  folder_missing,
  write_failed,
};
constexpr auto enum_names(Loss /*tag*/) {
  return std::array<std::string_view, 12>{"start",    "end",      "gap", "restart",   "no_longer_held", "not_come_yet",
                                          "too_long", "too_slow", "cap", "disk_full", "folder_missing", "write_failed"};
}

// The other causes are of frames that the trigger never had.
constexpr bool is_of_sink(Loss loss) {
  return loss >= Loss::too_slow;
}

constexpr bool is_failed_write(Loss loss) {
  return loss >= Loss::disk_full;
}

// The source frames [first, end), and why there are not more where more were wanted.
struct Extent {
  u64 first = 0;
  u64 end = 0;
  std::optional<Loss> cut_before{};
  std::optional<Loss> cut_after{};

  [[nodiscard]] u64 frames() const { return end - first; }
};

struct Trigger {
  u64 number = 0;  // in output order
  u32 stage = 0;
  u64 frame = 0;  // of the source
  u64 first = 0;  // the frames that it wants
  u64 end = 0;
  std::string json;
};

// Frames to be written: one file, unless there are gaps among them.
struct Dump {
  static constexpr size_t kMostListed = 10000;

  u64 restarts = 0;
  Extent extent;
  std::vector<Trigger> triggers{};  // none if it was requested
  u64 unlisted = 0;                 // further triggers
};

// What became of some of a dump's frames.
struct Part {
  u64 first = 0;
  u64 end = 0;
  std::optional<Loss> loss;
  std::string detail{};  // the file, or the failure in words
  u64 bytes = 0;
  bool complete = false;
};

}  // namespace sluice::dumps
