#include "sluice/stages/sources/message_order.hpp"

#include <fmt/format.h>

#include <cstring>

namespace sluice {
namespace {

constexpr u64 kStepsInLeap = 16;
constexpr std::chrono::seconds kLongestDoubt(1);

}  // namespace

// Measured by the stream's own steps, so that a sender of sparse numbers is not doubted at every message.
bool MessageOrder::is_leap(u64 first) const {
  return longest_step_ != 0 && first - writer_.next_frame() > saturating_mul(longest_step_, kStepsInLeap);
}

void MessageOrder::take(Message message) {
  const bool is_end = message.samples.empty();
  if (is_end && !message.header.first) return;
  const u64 first = message.header.first.value_or(held_.empty() ? writer_.next_frame() : end_of_held());
  message.header.first = first;
  if (!held_.empty()) judge_held(first);
  if (is_end) {
    follow_held();
    return writer_.skip_to(std::max(first, writer_.next_frame()));
  }
  if (held_.empty() && first >= writer_.next_frame() && !is_leap(first)) return pass_on(message);
  held_.push_back(std::move(message));
  held_at_ = Clock::now();
  if (!holds_leap() && (first == 0 || held_.size() >= restart_after_)) follow_held();
}

// By the number of the message after them. Those that went back stay held if it follows them.
void MessageOrder::judge_held(u64 first) {
  const u64 next = writer_.next_frame();
  if (holds_leap()) return first >= next && first < *held_.front().header.first ? dismiss_held() : follow_held();
  const bool follows_them = first < next ? first >= end_of_held() : first > next && first == end_of_held();
  if (!follows_them) dismiss_held();
}

void MessageOrder::follow_held() {
  if (!held_.empty() && !holds_leap()) {
    writer_.incident("sender_restarts",
                     fmt::format("the sender's frame numbers began again at {}", *held_.front().header.first));
    writer_.restart();
    longest_step_ = 0;
  }
  for (const Message& message : held_) pass_on(message);
  held_.clear();
}

void MessageOrder::dismiss_held() {
  if (held_.empty()) return;
  writer_.incident(holds_leap() ? "stray_messages" : "late_messages",
                   fmt::format("skipping a message that goes {} to frame {} from {}, where the stream did not follow. "
                               "Any more are only counted. Check that 'dtype' and 'shape' are the sender's",
                               holds_leap() ? "ahead" : "back", *held_.front().header.first, writer_.next_frame()),
                   held_.size());
  held_.clear();
}

void MessageOrder::pass_on(const Message& message) {
  const u64 frame_bytes = writer_.limits().frame_bytes;
  const u64 frames = frames_of(message);
  const u64 gap = longest_step_ == 0 ? 0 : *message.header.first - writer_.next_frame();
  longest_step_ = std::max(longest_step_, gap + frames);
  writer_.skip_to(*message.header.first);
  const std::span labels(message.header.labels);
  for (u64 done = 0; done < frames;) {
    const std::span<std::byte> room = writer_.room();
    const u64 count = std::min(room.size() / frame_bytes, frames - done);
    std::memcpy(room.data(), message.samples.data<std::byte>() + (done * frame_bytes), count * frame_bytes);
    writer_.wrote(count, message.arrival, labels.empty() ? labels : labels.subspan(done, count));
    done += count;
  }
}

void MessageOrder::expire(Clock::time_point now) {
  if (holds_leap() && now - held_at_ >= kLongestDoubt) follow_held();
}

void MessageOrder::finish() {
  holds_leap() ? follow_held() : dismiss_held();
}

}  // namespace sluice
