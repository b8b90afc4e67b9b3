#pragma once

#include <string>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

struct LineCounts {
  std::string name;
  u64 before_prescale = 0;
  u64 after_prescale = 0;
  u64 after_veto = 0;
};

struct MenuCounts {
  std::vector<LineCounts> lines;
  double dead_frames = 0;  // processed source frames in dead time; part of a record counts in proportion
};

// A stage with trigger lines.
class CountsLines {
 public:
  // On any thread, at any time after the stage has begun.
  [[nodiscard]] virtual MenuCounts menu_counts() const = 0;

 protected:
  ~CountsLines() = default;
};

}  // namespace sluice
