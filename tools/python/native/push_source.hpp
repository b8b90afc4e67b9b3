// The live source of a run to which Python pushes arrays.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <condition_variable>
#include <utility>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/source.hpp"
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
    const std::scoped_lock lock(mutex_);
    if (pushed.first.value_or(next_frame_) < next_frame_)
      throw InputError(fmt::format("the block goes back to frame {} from {}", pushed.first.value_or(0), next_frame_));
    waiting_ = &pushed;
    taken_ = 0;
    changed_.notify_all();
  }

  [[nodiscard]] bool wait_until_taken(Duration timeout) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [&] { return waiting_ == nullptr || is_closed_; });
  }

  // Waits only for a copy that is under way. Returns whether all of the array had been taken.
  bool withdraw() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(waiting_, nullptr) == nullptr;
  }

  // No more will come.
  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

  // For the source: until the slot is closed or the run stops.
  void drain_into(BlockWriter& writer) {
    while (await_pushed(writer)) {
      const std::span<std::byte> room = writer.room();  // unlocked, so that the caller can give up on a full ring
      const std::scoped_lock lock(mutex_);
      if (waiting_ == nullptr) continue;
      if (const u64 first = waiting_->first.value_or(0); first > next_frame_) {
        writer.skip_to(first);
      } else {
        copy_some(*waiting_, room, writer);
      }
      next_frame_ = writer.next_frame();
    }
  }

 private:
  bool await_pushed(BlockWriter& writer) {
    const auto has_news = [&] { return waiting_ != nullptr || is_closed_; };
    std::unique_lock lock(mutex_);
    while (!writer.stopping() && !has_news()) changed_.wait_for(lock, writer.idle(), has_news);
    return !writer.stopping() && !is_closed_;
  }

  void copy_some(const PushedArray& pushed, std::span<std::byte> room, BlockWriter& writer) {
    const Samples& samples = pushed.samples;
    const u64 frame_bytes = writer.limits().frame_bytes;
    const u64 frames = std::min<u64>(room.size() / frame_bytes, samples.shape[0] - taken_);
    const std::byte* from = samples.data + (taken_ * frame_bytes);
    if (samples.gpu && frames > 0) {
      if (!downloads_) downloads_ = samples.gpu->make_queue();
      downloads_->copy(room.data(), from, frames * frame_bytes);
      downloads_->finish();
    } else {
      std::copy_n(from, frames * frame_bytes, room.data());
    }
    if (frames > 0) writer.wrote(frames, pushed.arrival);
    taken_ += frames;
    if (taken_ < samples.shape[0]) return;
    waiting_ = nullptr;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  const PushedArray* waiting_ = nullptr;
  u64 taken_ = 0;  // of its frames
  u64 next_frame_ = 0;
  bool is_closed_ = false;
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
    if (stream && !columns_.empty()) stream->metadata["columns"] = boost::join(columns_, ", ");
    return stream ? std::optional(SourceInfo{.stream = *stream, .format = "push", .live = true}) : std::nullopt;
  }
  void produce(BlockWriter& writer) override { slot_.drain_into(writer); }

 private:
  PushSlot& slot_;
  FrameKeys keys_;
  OneOrMore<std::string> columns_;
};

}  // namespace sluice::python
