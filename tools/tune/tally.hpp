// Counters that take a whole range of levels at once.
#pragma once

#include "sluice/pipeline/stream.hpp"
#include "sluice/tools/tune/levels.hpp"
#include "sluice/tools/tune/statistics.hpp"

namespace sluice::tune {

// A tally for each level, at much the same cost however many a range holds. It is a segment tree, since differences
// would lose small weights beside large ones.
class LevelCounts {
 public:
  explicit LevelCounts(size_t levels) : nodes_(2 * levels) {}

  void add(LevelRange range, const Tally& tally) {
    const size_t levels = nodes_.size() / 2;
    for (size_t begin = levels + range.begin, end = levels + range.end; begin < end; begin /= 2, end /= 2) {
      if (begin % 2 == 1) nodes_[begin++] += tally;
      if (end % 2 == 1) nodes_[--end] += tally;
    }
  }
  [[nodiscard]] std::vector<Tally> totals() const {
    std::vector<Tally> sums = nodes_;
    for (size_t node = 2; node < sums.size(); ++node) sums[node] += sums[node / 2];
    return {sums.begin() + std::ssize(sums) / 2, sums.end()};
  }

 private:
  std::vector<Tally> nodes_;
};

// Counts a frame or a signal once at each level, however many candidates it has.
class DistinctCounter {
 public:
  std::function<void(u64 item, LevelRange range)> count;  // called once an item is settled

  void add(Position item, LevelRange range) {
    if (item < settled_before_) throw std::logic_error("a candidate came after its frame was counted");
    if (!waiting_.empty() && waiting_.back().item == item && waiting_.back().range.begin == range.begin) {
      waiting_.back().range.end = std::max(waiting_.back().range.end, range.end);
    } else {
      waiting_.push_back({item, range});
    }
  }
  // No candidate is still to come for the items before this one.
  void may_settle(Position end) {
    constexpr size_t kLeastWorthSorting = 1024;
    if (waiting_.size() >= (2 * left_over_) + kLeastWorthSorting) settle(end);
  }
  void finish() { settle({kUnbounded, kUnbounded}); }

 private:
  struct Entry {
    Position item;
    LevelRange range;
  };

  void settle(Position before) {
    const auto order = [](const Entry& entry) { return std::pair(entry.item, entry.range.begin); };
    if (!std::ranges::is_sorted(waiting_, {}, order)) std::ranges::sort(waiting_, {}, order);
    const auto end = std::ranges::lower_bound(waiting_, before, {}, &Entry::item);
    for (auto entry = waiting_.begin(); entry != end;) {
      Entry joined = *entry;
      for (++entry; entry != end && entry->item == joined.item && entry->range.begin <= joined.range.end; ++entry)
        joined.range.end = std::max(joined.range.end, entry->range.end);
      count(joined.item.frame, joined.range);
    }
    waiting_.erase(waiting_.begin(), end);
    left_over_ = waiting_.size();
    settled_before_ = before;
  }

  Position settled_before_;
  size_t left_over_ = 0;
  std::vector<Entry> waiting_;
};

}  // namespace sluice::tune
