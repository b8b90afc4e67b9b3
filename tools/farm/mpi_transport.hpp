// The only code that calls MPI, and the queues in which messages wait for a thread.
#pragma once

#include <thread>

#include "sluice/pipeline/system/guarded.hpp"
#include "sluice/tools/farm/messages.hpp"

namespace sluice::farm {

struct Message {
  u64 rank = 0;  // at the other end
  Subject subject{};
  std::string body;
};

// Any thread may use it. Messages keep their order.
class MessageQueue {
 public:
  void put(Message message) { messages_.edit()->push_back(std::move(message)); }

  Message take() { return *take(Duration::max()); }
  std::optional<Message> take(Duration timeout) {
    const auto messages = messages_.edit_when(has_any, timeout);
    if (messages->empty()) return std::nullopt;
    Message message = std::move(messages->front());
    messages->pop_front();
    return message;
  }
  // Takes all that wait, so that no rank seems silent, and no more, so that a flood holds nothing else up.
  std::deque<Message> take_all(Duration timeout = {}) {
    return std::exchange(*messages_.edit_when(has_any, timeout), {});
  }

  [[nodiscard]] bool holds(Subject subject) const {
    return std::ranges::count(*messages_.read(), subject, &Message::subject) != 0;
  }

 private:
  static bool has_any(const std::deque<Message>& messages) { return !messages.empty(); }

  Guarded<std::deque<Message>> messages_;
};

// Carries messages between ranks, on the one thread that calls MPI. No call waits for another rank, so one that stalls
// holds up only the messages to it. There is one for each process.
class MpiTransport : Immovable {
 public:
  MpiTransport();
  // Waits for every other rank to come here too.
  ~MpiTransport();

  [[nodiscard]] u64 rank() const { return rank_; }
  [[nodiscard]] u64 ranks() const { return ranks_; }

  // Any thread may send, and take from the inboxes.
  void send(u64 to, Subject subject, std::string body = {});

  void send_to_all(Subject subject, const std::string& body = {}) {
    for (u64 to = 0; to < ranks_; ++to) send(to, subject, body);
  }

  MessageQueue& for_worker() { return for_worker_; }
  MessageQueue& for_collector() { return for_collector_; }
  MessageQueue& alarms() { return alarms_; }

  // A worker ends once the collector has been silent for twice this, and for 10 s at least.
  void set_wait(Duration wait) { wait_ = wait; }

  // Ends every rank, whatever state it is in.
  [[noreturn]] void abort(int status);

 private:
  class Carrier;

  void deliver(Message message);

  u64 rank_ = 0;
  u64 ranks_ = 1;
  MessageQueue for_worker_;
  MessageQueue for_collector_;
  MessageQueue alarms_;
  MessageQueue outgoing_;
  std::atomic<Duration> wait_{};
  std::atomic<bool> is_aborting_ = false;
  std::jthread carrier_;
};

}  // namespace sluice::farm
