// The live source of a run to which Python pushes arrays.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/source.hpp"
#include "sluice/pipeline/system/guarded.hpp"
#include "sluice/stages/sources/frame_keys.hpp"
#include "sluice/tools/python/native/samples.hpp"

namespace sluice::python {

// Hands arrays from a caller to the source's thread, one at a time.
class PushSlot : Immovable {
 public:
  struct PushedArray {
    Samples samples;
    std::optional<u64> first;  // its first frame's number, if it does not simply follow
    Clock::time_point arrival = Clock::now();
  };

  // For the caller. The array must last until it is no longer waiting. Throws an InputError.
  void offer(const PushedArray& pushed) {
    const auto slot = slot_.edit();
    if (pushed.first.value_or(slot->next_frame) < slot->next_frame)
      throw InputError(
          fmt::format("the block goes back to frame {} from {}", pushed.first.value_or(0), slot->next_frame));
    slot->waiting = &pushed;
    slot->taken = 0;
  }

  [[nodiscard]] bool wait_until_taken(Duration timeout) { return slot_.edit_when(&Slot::is_free, timeout)->is_free(); }
  // Waits only for a copy that is under way. Returns whether all of the array had been taken.
  bool withdraw() { return std::exchange(slot_.edit()->waiting, nullptr) == nullptr; }
  // No more will come.
  void close() { slot_.edit()->is_closed = true; }

  // For the source: until the slot is closed or the run stops.
  void drain_into(BlockWriter& writer) {
    while (await_pushed(writer)) {
      const std::span<std::byte> room = writer.room();  // unlocked, so that the caller can give up on a full ring
      const auto slot = slot_.edit();
      if (slot->waiting == nullptr) continue;
      const u64 first = slot->waiting->first.value_or(0);
      first > slot->next_frame ? writer.skip_to(first) : copy_some(*slot, room, writer);
      slot->next_frame = writer.next_frame();
    }
  }

 private:
  struct Slot {
    const PushedArray* waiting = nullptr;
    u64 taken = 0;  // of its frames
    u64 next_frame = 0;
    bool is_closed = false;

    [[nodiscard]] bool is_free() const { return waiting == nullptr || is_closed; }
    [[nodiscard]] bool has_news() const { return waiting != nullptr || is_closed; }
  };

  bool await_pushed(BlockWriter& writer) {
    while (!writer.stopping() && !slot_.read()->has_news()) slot_.edit_when(&Slot::has_news, writer.idle());
    return !writer.stopping() && !slot_.read()->is_closed;
  }

  void copy_some(Slot& slot, std::span<std::byte> room, BlockWriter& writer) {
    const Samples& samples = slot.waiting->samples;
    const u64 frame_bytes = writer.limits().frame_bytes;
    const u64 frames = std::min<u64>(room.size() / frame_bytes, samples.shape[0] - slot.taken);
    const std::byte* from = samples.data + (slot.taken * frame_bytes);
    if (samples.gpu && frames > 0) {
      if (!downloads_) downloads_ = samples.gpu->make_queue();
      downloads_->copy(room.data(), from, frames * frame_bytes);
      downloads_->finish();
    } else {
      std::copy_n(from, frames * frame_bytes, room.data());
    }
    writer.wrote(frames, slot.waiting->arrival);
    slot.taken += frames;
    if (slot.taken == samples.shape[0]) slot.waiting = nullptr;
  }

  Guarded<Slot> slot_;
  std::unique_ptr<Queue> downloads_;
};

class PushSource final : public Source {
 public:
  explicit PushSource(PushSlot& slot) : slot_(slot) {}

  void declare(Parameters& parameters) override {
    keys_.declare(parameters);
    parameters.add("columns", columns_, "Those that Python takes from the data frames that are pushed.");
  }
  std::optional<SourceInfo> plan(Checker& check) override {
    std::optional<StreamInfo> stream = keys_.describe(check);
    if (stream && !columns_.empty()) stream->metadata["columns"] = fmt::to_string(fmt::join(columns_, ", "));
    return stream ? std::optional(SourceInfo{.stream = *stream, .format = "push", .live = true}) : std::nullopt;
  }
  void produce(BlockWriter& writer) override { slot_.drain_into(writer); }

 private:
  PushSlot& slot_;
  FrameKeys keys_;
  OneOrMore<std::string> columns_;
};

}  // namespace sluice::python
