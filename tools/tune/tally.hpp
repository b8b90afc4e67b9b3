#pragma once

#include <numeric>

#include "sluice/pipeline/position.hpp"
#include "sluice/tools/tune/levels.hpp"

namespace sluice::tune {

// A count for each level, at the same cost however many a range holds.
class LevelCounts {
 public:
  explicit LevelCounts(size_t levels) : steps_(levels + 1) {}

  void add(LevelRange range) {
    ++steps_[range.begin];
    --steps_[range.end];
  }
  [[nodiscard]] std::vector<u64> totals() const {
    std::vector<u64> counts(steps_.size() - 1);
    std::partial_sum(steps_.begin(), steps_.end() - 1, counts.begin());
    return counts;
  }

 private:
  std::vector<u64> steps_;
};

// Counts a frame or a signal once at each level, however many candidates it has.
// Candidates come nearly in order, so an item is settled once many later ones have come.
class OnceEach {
 public:
  using Count = std::function<void(u64 item, LevelRange range)>;

  explicit OnceEach(size_t patience) : patience_(patience) {}

  void add(Position item, LevelRange range, const Count& count) {
    if (!waiting_.empty() && waiting_.back().item == item && waiting_.back().range.begin == range.begin) {
      waiting_.back().range.end = std::max(waiting_.back().range.end, range.end);
      return;
    }
    waiting_.push_back({item, range});
    if (waiting_.size() >= next_settling_ + (2 * patience_)) settle(waiting_.size() - patience_, count);
  }
  void finish(const Count& count) { settle(waiting_.size(), count); }

 private:
  struct Entry {
    Position item;
    LevelRange range;
  };

  void settle(size_t entries, const Count& count) {
    const auto order = [](const Entry& entry) { return std::pair(entry.item, entry.range.begin); };
    if (!std::ranges::is_sorted(waiting_, {}, order)) std::ranges::sort(waiting_, {}, order);
    const auto end = entries == waiting_.size()
                         ? waiting_.end()
                         : std::ranges::lower_bound(waiting_, waiting_[entries].item, {}, &Entry::item);
    for (auto entry = waiting_.begin(); entry != end;) {
      Entry joined = *entry;
      for (++entry; entry != end && entry->item == joined.item && entry->range.begin <= joined.range.end; ++entry)
        joined.range.end = std::max(joined.range.end, entry->range.end);
      count(joined.item.frame, joined.range);
    }
    waiting_.erase(waiting_.begin(), end);
    next_settling_ = waiting_.size();
  }

  size_t patience_;
  size_t next_settling_ = 0;
  std::vector<Entry> waiting_;
};

}  // namespace sluice::tune
