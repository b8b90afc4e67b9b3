// Passes preallocated items from one thread to another without locks.
#pragma once

#include <boost/lockfree/spsc_queue.hpp>
#include <vector>

#include "sluice/pipeline/system/waiting.hpp"

namespace sluice {

// A fixed set of items that one thread fills and another empties, in order. Only their handles move.
template <class Item>
class Pool {
 public:
  explicit Pool(std::vector<Item> items) : items_(std::move(items)), free_(items_.size()), filled_(items_.size()) {
    for (Item& item : items_) free_.push(&item);
  }

  // For the producer.

  Item* try_acquire() { return pop(free_); }
  Item& acquire() {
    while (free_.read_available() == 0) room_.wait(std::chrono::seconds(1), [&] { return free_.read_available() > 0; });
    return *pop(free_);
  }
  // Takes back the oldest item that the consumer has not, if there is one.
  Item* try_retract() { return pop_filled(); }
  void commit(Item& item) {
    filled_.push(&item);
    news_.ring();
  }
  void close() {
    closed_.store(true);
    news_.ring();
  }
  [[nodiscard]] size_t size() const { return items_.size(); }
  [[nodiscard]] size_t free_items() const { return free_.read_available(); }
  [[nodiscard]] bool consumer_has_backlog() const { return filled_.write_available() < items_.size(); }

  // For the consumer.

  Item* take() { return waiting() == 0 ? nullptr : pop_filled(); }
  void release(Item& item) {
    free_.push(&item);
    room_.ring();
  }
  [[nodiscard]] size_t waiting() const { return filled_.read_available(); }
  // The flag is read first: an item may be committed just before the close.
  [[nodiscard]] bool finished() const { return closed_.load() && waiting() == 0; }
  void wait(Duration timeout) {
    news_.wait(timeout, [&] { return closed_.load() || waiting() > 0 || nudged_.exchange(false); });
  }

  // For any thread: ends the consumer's present wait, or its next.
  void nudge() {
    nudged_.store(true);
    news_.ring();
  }

 private:
  using Handles = boost::lockfree::spsc_queue<Item*>;

  static Item* pop(Handles& handles) {
    Item* item = nullptr;
    handles.pop(item);
    return item;
  }

  // The queue allows one reader at a time. Whoever comes second goes without, so that neither ever waits.
  Item* pop_filled() {
    if (popping_.exchange(true, std::memory_order_acquire)) return nullptr;
    Item* item = pop(filled_);
    popping_.store(false, std::memory_order_release);
    return item;
  }

  std::vector<Item> items_;
  Handles free_;
  Handles filled_;
  alignas(64) Doorbell room_;
  alignas(64) Doorbell news_;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> nudged_ = false;
  alignas(64) std::atomic<bool> popping_ = false;
};

}  // namespace sluice
