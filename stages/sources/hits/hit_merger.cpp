#include "sluice/stages/sources/hits/hit_merger.hpp"

#include <ranges>

namespace sluice {

void HitMerger::add(std::vector<Number> rows) {
  if (rows.empty()) return;
  held_ += rows.size();
  end_ = std::max(end_, static_cast<u64>(rows[rows.size() - row_size_].integer) + 1);
  const auto tick = static_cast<u64>(rows[0].integer);
  batches_.push_back({tick, serial_++, 0, std::move(rows)});
  std::ranges::push_heap(batches_, std::greater<>{});
}

// In numbers. It gallops, since inputs that interleave give only a row or two at a time.
size_t HitMerger::count_before(std::span<const Number> rows, u64 tick) const {
  const auto is_before = [&](size_t row) { return rows[row * row_size_].integer < tick; };
  size_t high = 1;
  while (high * row_size_ < rows.size() && is_before(high)) high *= 2;
  if (high * row_size_ > rows.size()) high = rows.size() / row_size_;
  const auto doubtful = std::views::iota(high / 2, high);
  return row_size_ *
         ((high / 2) + static_cast<size_t>(std::ranges::partition_point(doubtful, is_before) - doubtful.begin()));
}

void HitMerger::write(std::span<const Number> rows, u64 end, Clock::time_point arrival) {
  writer_.wrote_rows(rows, row_size_ - 2, end - writer_.next_frame(), arrival);
}

// The rows follow those that are merged. Only their last tick may have more hits to come.
void HitMerger::pass_on(std::span<const Number> rows, Clock::time_point arrival) {
  constexpr size_t kLeastWrite = 4096;  // numbers
  const auto first_tick = static_cast<u64>(rows[0].integer);
  const auto last_tick = static_cast<u64>(rows[rows.size() - row_size_].integer);
  const auto merge = [&](size_t count) {
    merged_.insert(merged_.end(), rows.begin(), rows.begin() + static_cast<i64>(count));
    rows = rows.subspan(count);
  };
  if (merged_.size() + rows.size() >= kLeastWrite && first_tick != last_tick) {
    merge(count_before(rows, first_tick + 1));
    write(merged_, first_tick + 1, arrival);
    merged_.clear();
    const size_t whole = count_before(rows, last_tick);
    write(rows.first(whole), last_tick, arrival);
    rows = rows.subspan(whole);
  }
  merge(rows.size());
}

void HitMerger::release_before(u64 tick, Clock::time_point arrival) {
  tick = std::min(tick, end_);
  while (!batches_.empty() && batches_[0].tick < tick) {
    if (!std::exchange(has_begun_, true)) writer_.skip_to(batches_[0].tick);
    std::ranges::pop_heap(batches_, std::greater<>{});
    Batch& batch = batches_.back();
    const Batch& rival = batches_[0];
    const u64 limit = &rival == &batch ? tick : std::min(tick, rival.tick + (batch.serial < rival.serial ? 1 : 0));
    const std::span<const Number> rest = std::span(batch.rows).subspan(batch.next);
    const size_t count = count_before(rest, limit);
    pass_on(rest.first(count), arrival);
    held_ -= count;
    batch.next += count;
    if (count == rest.size()) {
      spare_ = std::move(batch.rows);
      batches_.pop_back();
    } else {
      batch.tick = static_cast<u64>(rest[count].integer);
      std::ranges::push_heap(batches_, std::greater<>{});
    }
  }
  if (has_begun_ && tick > writer_.next_frame()) write(merged_, tick, arrival);
  merged_.clear();
}

void HitMerger::restart() {
  writer_.restart();
  end_ = 0;
  has_begun_ = false;
}

}  // namespace sluice
