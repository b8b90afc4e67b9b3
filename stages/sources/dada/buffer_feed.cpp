#include "sluice/stages/sources/dada/buffer_feed.hpp"

namespace sluice {

// Blocks that are dropped come back out of order, so that nothing would tell when a buffer is free.
BufferFeed::BufferFeed(const DadaLayout& layout, BlockWriter& writer, Crew& crew, bool may_lend)
    : writer_(writer),
      crew_(crew),
      frame_bytes_(layout.stream.frame_bytes()),
      value_bytes_(size_of(layout.stream.type) * (layout.stream.complex ? 2 : 1)),
      run_(layout.run),
      gatherer_(layout.stream, layout.arrangement),
      may_lend_(may_lend && layout.is_in_stream_order && writer.limits().on_overload == OnOverload::hold) {}

void BufferFeed::begin_at(u64 offset) {
  const u64 runs = ceil_div(offset, run_ * frame_bytes_);
  bytes_to_skip_ = (runs * run_ * frame_bytes_) - offset;
  partial_.clear();
  writer_.skip_to(runs * run_);
}

void BufferFeed::send(std::span<const std::byte> buffer, Clock::time_point arrival) {
  const u64 run_bytes = run_ * frame_bytes_;
  const auto take = [&](u64 bytes) {
    const std::span<const std::byte> front = buffer.first(std::min<u64>(bytes, buffer.size()));
    buffer = buffer.subspan(front.size());
    return front;
  };
  bytes_to_skip_ -= take(bytes_to_skip_).size();
  if (!partial_.empty()) {
    const std::span<const std::byte> rest = take(run_bytes - partial_.size());
    partial_.insert(partial_.end(), rest.begin(), rest.end());
    if (partial_.size() < run_bytes) return;
    copy(partial_.data(), 1, arrival);
  }
  if (may_lend_ && reinterpret_cast<std::uintptr_t>(buffer.data()) % value_bytes_ == 0) {
    // A kernel may load a little past its last frame, which must not take it out of the buffer.
    const u64 frames = saturating_sub(buffer.size(), kVectorSlack) / frame_bytes_;
    lend(take(frames * frame_bytes_).data(), frames, arrival);
  }
  const u64 runs = buffer.size() / run_bytes;
  copy(take(runs * run_bytes).data(), runs, arrival);
  partial_.assign(buffer.begin(), buffer.end());
}

void BufferFeed::lend(const std::byte* samples, u64 frames, Clock::time_point arrival) {
  for (u64 done = 0; done < frames; done += writer_.block_frames(), ++blocks_sent_)
    writer_.lend(samples + (done * frame_bytes_), std::min(writer_.block_frames(), frames - done), arrival);
}

void BufferFeed::copy(const std::byte* samples, u64 runs, Clock::time_point arrival) {
  // With time slowest, all the frames are one stretch.
  const u64 stretch = run_ == 1 ? runs : run_;
  for (u64 done = 0; done < runs * run_;) {
    const std::span<std::byte> room = writer_.room();
    const u64 first = done % stretch;
    const u64 frames = std::min<u64>(room.size() / frame_bytes_, stretch - first);
    gatherer_.gather(samples + ((done - first) * frame_bytes_), first, frames, room.data(), crew_);
    writer_.wrote(frames, arrival);
    done += frames;
    if (!may_lend_) continue;
    writer_.commit();
    ++blocks_sent_;
  }
}

}  // namespace sluice
