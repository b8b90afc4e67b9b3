// The buffer in which frames wait to be recorded.
#pragma once

#include <atomic>
#include <cstring>

#include "sluice/stages/recording/layout.hpp"

namespace sluice::recording {

// Records on their way from the executor to the disk, laid out as in the file. One thread adds and another takes.
// A *mark* counts the bytes that have ever been added.
class RecordQueue {
 public:
  explicit RecordQueue(u64 bytes) : capacity_(aligned(bytes)), memory_(open_cpu()->allocate(capacity_)) {}

  // Maps every page now, so that the adding thread never waits for the system to find a page.
  void touch() { std::memset(memory_.get(), 0, capacity_); }

  // Called by the thread that adds records:

  // One record's worth may be lost where the memory ends.
  [[nodiscard]] bool has_room(u64 bytes, u64 largest_record) const {
    return reserved_ + bytes + largest_record <= taken_.load() + capacity_;
  }
  Header& reserve(const Header& header) {
    if (const u64 rest = rest_from(reserved_); rest < header.record_bytes()) {
      header_at(reserved_).marker = 0;
      reserved_ += rest;
    }
    Header& placed = header_at(reserved_) = header;
    reserved_ += header.record_bytes();
    return placed;
  }
  void publish() { added_.store(reserved_); }

  // For either.

  [[nodiscard]] u64 added() const { return added_.load(); }

  // Called by the thread that takes them:

  [[nodiscard]] u64 taken() const { return taken_.load(); }
  // The next records that lie together, before a mark. At the end of the memory that may be none.
  std::span<std::byte> next_records(u64 before, u64 usual_bytes) {
    if (header_at(taken()).marker == 0) {
      taken_ += rest_from(taken());
      return {};
    }
    const u64 first = taken();
    const u64 limit = std::min({before, first + rest_from(first), first + usual_bytes});
    u64 end = first;
    while (end < limit && header_at(end).marker != 0) end += header_at(end).record_bytes();
    return {memory_.get() + (first % capacity_), end - first};
  }
  void release(u64 bytes) { taken_ += bytes; }

 private:
  [[nodiscard]] u64 rest_from(u64 mark) const { return capacity_ - (mark % capacity_); }
  [[nodiscard]] Header& header_at(u64 mark) const {
    return *reinterpret_cast<Header*>(memory_.get() + (mark % capacity_));
  }

  u64 capacity_;
  Memory memory_;
  u64 reserved_ = 0;
  alignas(64) std::atomic<u64> added_ = 0;
  alignas(64) std::atomic<u64> taken_ = 0;
};

}  // namespace sluice::recording
