// Checks the frame numbers of ZeroMQ messages for gaps, repeats and restarts.
#pragma once

#include <zmq.hpp>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/sources/wire_header.hpp"

namespace sluice {

// Writes the frames of ZeroMQ messages to the ring, and decides which of their numbers to believe.
//
// A message that leaps far ahead, or goes back, is held until later ones show whether the stream follows it. So a wild
// number or a repeat costs only its own message, and a sender that restarts loses none.
class MessageOrder {
 public:
  struct Message {
    WireHeader header;
    zmq::message_t samples;  // whole frames; none at the end of the stream
    Clock::time_point arrival;
  };

  // `restart_after` messages that go back, each after the last, are a restart.
  MessageOrder(u64 restart_after, BlockWriter& writer) : restart_after_(restart_after), writer_(writer) {}

  void take(Message message);
  // No message is waiting. A leap that nothing has contradicted for a while is believed.
  void expire(Clock::time_point now);
  void finish();

 private:
  [[nodiscard]] u64 frames_of(const Message& message) const {
    return message.samples.size() / writer_.limits().frame_bytes;
  }
  [[nodiscard]] u64 end_of_held() const { return *held_.back().header.first + frames_of(held_.back()); }
  [[nodiscard]] bool holds_leap() const { return !held_.empty() && *held_.front().header.first > writer_.next_frame(); }
  [[nodiscard]] bool is_leap(u64 first) const;

  void judge_held(u64 first);
  void follow_held();
  void dismiss_held();
  void pass_on(const Message& message);

  u64 restart_after_;
  BlockWriter& writer_;
  std::vector<Message> held_;  // one leap, or messages that went back; each has its `first`
  Clock::time_point held_at_;
  u64 longest_step_ = 0;  // by which one message has moved the numbering on
};

}  // namespace sluice
