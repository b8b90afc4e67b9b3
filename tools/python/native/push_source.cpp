#include "sluice/tools/python/native/push_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sluice/pipeline/block_writer.hpp"

namespace sluice::python {

void PushSlot::offer(const PushedArray& pushed) {
  const std::scoped_lock lock(mutex_);
  if (pushed.first.value_or(next_frame_) < next_frame_)
    throw InputError(fmt::format("the block goes back to frame {} from {}", pushed.first.value_or(0), next_frame_));
  waiting_ = &pushed;
  taken_ = 0;
  changed_.notify_all();
}

bool PushSlot::wait_until_taken(Duration timeout) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] { return waiting_ == nullptr || is_closed_; });
}

bool PushSlot::withdraw() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(waiting_, nullptr) == nullptr;
}

void PushSlot::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

bool PushSlot::await_pushed(BlockWriter& writer) {
  const auto has_news = [&] { return waiting_ != nullptr || is_closed_; };
  std::unique_lock lock(mutex_);
  while (!writer.stopping() && !has_news()) changed_.wait_for(lock, writer.idle(), has_news);
  return !writer.stopping() && !is_closed_;
}

void PushSlot::drain_into(BlockWriter& writer) {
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

void PushSlot::copy_some(const PushedArray& pushed, std::span<std::byte> room, BlockWriter& writer) {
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

}  // namespace sluice::python
