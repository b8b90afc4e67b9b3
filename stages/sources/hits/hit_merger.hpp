// Merges batches of hits by time, and writes them to the ring.
#pragma once

#include "sluice/pipeline/block_writer.hpp"

namespace sluice {

// Hits of one tick keep the order in which they were added. The stream begins at its first hit.
class HitMerger {
 public:
  HitMerger(const TableInfo& table, BlockWriter& writer) : row_size_(2 + table.columns.size()), writer_(writer) {}

  // Memory for the next batch, which an earlier one may have left.
  std::vector<Number> take_spare() { return std::exchange(spare_, {}); }
  // The rows are in order of time, and none lies before the writer's next frame.
  void add(std::vector<Number> rows);
  // Every hit before this tick has been added. The stream goes no further than the latest hit.
  void release_before(u64 tick, Clock::time_point arrival);
  // For when the ticks begin again, once all hits are released.
  void restart();

  [[nodiscard]] u64 held() const { return held_ / row_size_; }

 private:
  struct Batch {
    u64 tick;  // of its next row
    u64 serial;
    size_t next;
    std::vector<Number> rows;

    bool operator>(const Batch& other) const { return std::tie(tick, serial) > std::tie(other.tick, other.serial); }
  };

  [[nodiscard]] size_t count_before(std::span<const Number> rows, u64 tick) const;
  void pass_on(std::span<const Number> rows, Clock::time_point arrival);
  void write(std::span<const Number> rows, u64 end, Clock::time_point arrival);

  size_t row_size_;
  BlockWriter& writer_;
  std::vector<Batch> batches_;  // a heap, with the earliest on top
  std::vector<Number> merged_;  // rows that wait for the rest of their tick, or for more to make a write worthwhile
  std::vector<Number> spare_;
  u64 serial_ = 0;
  u64 held_ = 0;  // numbers
  u64 end_ = 0;   // the tick after the latest hit
  bool has_begun_ = false;
};

}  // namespace sluice
