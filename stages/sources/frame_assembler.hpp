// Joins the packets of the UDP source into frames.
#pragma once

#include <cstring>
#include <utility>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/io/packet_layout.hpp"

namespace sluice {

// Builds frames in the ring from packets whose numbers rise. A frame that lacks a part is missing as a whole.
class FrameAssembler {
 public:
  FrameAssembler(const PacketLayout& layout, BlockWriter& writer) : layout_(layout), writer_(writer) {}

  // Where in the ring full packets belong, from this number on, which is the next. Returns how many fit.
  size_t foresee(u64 number, std::span<std::span<std::byte>> places) {
    // Frames are dropped only for packets that have come.
    if (offset_of(number) != filled_ || !writer_.has_room()) return 0;
    std::span<std::byte> rest = room().subspan(filled_);
    size_t count = 0;
    for (u64 bytes = 0; count < places.size() && (bytes = layout_.bytes_of(number + count)) <= rest.size(); ++count) {
      places[count] = rest.first(bytes);
      rest = rest.subspan(bytes);
    }
    return count;
  }

  // The samples may already lie where foresee() said.
  void take(u64 number, std::span<const std::byte> samples, Clock::time_point arrival) {
    const u64 frame = layout_.frame_of(number);
    if (frame != frame_ || offset_of(number) != filled_) {
      abandon();
      if (offset_of(number) != 0) return spoil(frame);
    }
    if (std::exchange(was_short_, false))
      writer_.incident("short_packets",
                       "a packet held too few frames; the rest are missing. Any more are only counted");
    frame_ = frame;
    writer_.skip_to(frame);
    if (layout_.parts() > 1) return take_part(samples, arrival);
    was_short_ = !layout_.counts_frames() && samples.size() < layout_.payload();  // only the last may be
    while (!samples.empty()) {
      const std::span<std::byte> space = room();
      const u64 bytes = std::min(space.size(), samples.size());
      put(space.data(), samples.first(bytes));
      writer_.wrote(bytes / layout_.frame_bytes(), arrival);
      samples = samples.subspan(bytes);
    }
  }

  // No packet before this number will come now.
  void pass_to(u64 number) {
    abandon();
    writer_.lose(layout_.frame_of(number) - std::min(layout_.frame_of(number), writer_.next_frame()));
  }

  void restart() {
    finish();
    spoiled_.reset();
    was_short_ = false;
    writer_.restart();
  }

  void finish() {
    abandon();
    if (spoiled_ == writer_.next_frame()) writer_.lose(1);
  }

 private:
  [[nodiscard]] u64 offset_of(u64 number) const { return number % layout_.parts() * layout_.payload(); }

  static void put(std::byte* to, std::span<const std::byte> bytes) {
    if (to != bytes.data()) std::memmove(to, bytes.data(), bytes.size());
  }

  // A block may leave while a frame is half built. What there is of it then moves to the next.
  std::span<std::byte> room() {
    const std::span<std::byte> space = writer_.room();
    if (filled_ > 0) put(space.data(), {frame_start_, filled_});
    frame_start_ = space.data();
    return space;
  }

  void take_part(std::span<const std::byte> samples, Clock::time_point arrival) {
    put(room().data() + filled_, samples);
    filled_ += samples.size();
    if (filled_ < layout_.frame_bytes()) return;
    filled_ = 0;
    writer_.wrote(1, arrival);
  }

  void abandon() {
    if (std::exchange(filled_, 0) > 0) spoil(frame_);
  }

  void spoil(u64 frame) {
    writer_.skip_to(frame);
    if (std::exchange(spoiled_, frame) != frame) writer_.incident("incomplete_frames", "");
  }

  const PacketLayout& layout_;
  BlockWriter& writer_;
  u64 frame_ = 0;
  u64 filled_ = 0;  // of its bytes
  const std::byte* frame_start_ = nullptr;
  std::optional<u64> spoiled_;
  bool was_short_ = false;
};

}  // namespace sluice
