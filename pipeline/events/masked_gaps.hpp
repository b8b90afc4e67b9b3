// Remembers masked gaps, so that candidates near them can be marked.
#pragma once

#include <algorithm>
#include <boost/circular_buffer.hpp>

#include "sluice/pipeline/archive.hpp"

namespace sluice {

// The latest gaps that were bridged with masked frames, in order.
class MaskedGaps {
 public:
  explicit MaskedGaps(bool any_expected) : gaps_(any_expected ? kMostKept : 0) {}

  void add(u64 first, u64 frames) {
    if (gaps_.full()) gaps_[1].first = gaps_[0].first;  // better to mark too many candidates than too few
    gaps_.push_back({first, first + frames - 1});
  }

  // For when frame numbers begin again.
  void clear() { gaps_.clear(); }

  [[nodiscard]] bool touch(u64 first, u64 last) const {
    const auto gap = std::partition_point(gaps_.begin(), gaps_.end(), [&](const Gap& one) { return one.last < first; });
    return gap != gaps_.end() && gap->first <= last;
  }

  void keep(Archive& state) { state(gaps_); }

 private:
  static constexpr size_t kMostKept = 65536;

  struct Gap {
    u64 first;
    u64 last;

    void keep(Archive& state) { state(first, last); }
  };

  boost::circular_buffer<Gap> gaps_;
};

}  // namespace sluice
