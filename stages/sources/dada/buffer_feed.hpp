// Turns the buffers of a ring that others own into blocks, in place where it can.
#pragma once

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/formats/dada_header.hpp"

namespace sluice {

// Buffers need not hold whole frames. A *run* is the frames that are stored together: one, if time is slowest.
class BufferFeed {
 public:
  BufferFeed(const DadaLayout& layout, BlockWriter& writer, Crew& crew, bool may_lend);

  // Begins an observation at this byte. What is left of a run there is skipped.
  void begin_at(u64 offset);
  // Sends all whole runs, and keeps the rest for the next buffer.
  void send(std::span<const std::byte> buffer, Clock::time_point arrival);
  // The bytes that it keeps.
  [[nodiscard]] u64 spare_bytes() const { return partial_.size(); }

  // A buffer is free once blocks_done() has reached what blocks_sent() was after its send().
  [[nodiscard]] u64 blocks_sent() const { return blocks_sent_; }
  [[nodiscard]] u64 blocks_done() const { return may_lend_ ? blocks_sent_ - writer_.blocks_in_use() : blocks_sent_; }

 private:
  void lend(const std::byte* samples, u64 frames, Clock::time_point arrival);
  void copy(const std::byte* samples, u64 runs, Clock::time_point arrival);

  BlockWriter& writer_;
  Crew& crew_;
  u64 frame_bytes_;
  u64 value_bytes_;
  u64 run_;
  Gatherer gatherer_;
  bool may_lend_;
  u64 bytes_to_skip_ = 0;
  std::vector<std::byte> partial_;
  u64 blocks_sent_ = 0;
};

}  // namespace sluice
