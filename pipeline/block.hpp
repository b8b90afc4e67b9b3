// The unit in which frames pass from a source to the engine.
#pragma once

#include <vector>

#include "sluice/kernels/base/number.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// Consecutive frames in a ring slot. A first frame other than the expected one means a gap before it.
struct Block {
  const std::byte* samples = nullptr;  // the slot's own memory, or memory that the source lent
  u64 first = 0;
  u64 frames = 0;
  Clock::time_point arrival;       // of its first frame
  u64 restarts = 0;                // of the sender's numbering, before it
  u64 serial = 0;                  // counts blocks, dropped ones too
  u64 place = 0;                   // of its first frame: see ReadSchedule
  bool starts_afresh = false;      // a break comes before it, even if no frame is missing
  bool behind = false;             // the source had more ready than the ring could take
  std::vector<FrameLabel> labels;  // one for each of its first frames; the rest have none
  std::vector<std::byte> scales;   // see StreamInfo::scaled_row_frames

  std::vector<Hole> holes;
  std::vector<Number> rows;  // see BlockWriter::wrote_rows()
  std::byte* slot = nullptr;
};

}  // namespace sluice
