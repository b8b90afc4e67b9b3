// When the source's frames arrived, so that a candidate's age is known however late it is decided.
#pragma once

#include <vector>

#include "sluice/pipeline/position.hpp"
#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

// A block's first frame, and when it came.
struct Arrival {
  Position first;
  Clock::time_point time;
};

// Holds a bounded number of arrivals, the more sparsely the older they are.
class ArrivalHistory {
 public:
  // In the order of the stream.
  void add(const Arrival& arrival);
  // The arrival of the latest block it holds that began by that frame, so thinning can only overstate an age.
  // A frame before all blocks, as after a resumption, gets the first one's.
  [[nodiscard]] Clock::time_point time_of(const Position& frame) const;

 private:
  void thin();

  std::vector<Arrival> arrivals_;
  mutable size_t last_found_ = 0;  // neighbouring candidates are mostly of one block
};

}  // namespace sluice
