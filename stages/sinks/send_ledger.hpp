// Lets the `zmq` sink count what it has really delivered.
#pragma once

#include <deque>
#include <memory>
#include <zmq.hpp>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Knows which messages ZeroMQ still queues. It gives no receipts, but it lets go of a message's text once that is
// written to every connection.
class SendLedger {
 public:
  using Text = std::shared_ptr<const std::string>;

  // A message that keeps the text alive.
  static zmq::message_t message_of(const Text& text) {
    const auto let_go = [](void* /*data*/, void* owner) { delete static_cast<Text*>(owner); };
    return {const_cast<char*>(text->data()), text->size(), let_go, new Text(text)};
  }

  // Notes a message that has been sent. The caller then lets go of the text.
  void enter(const Text& text, u64 candidates) {
    forget_written();
    entries_.push_back({text, candidates});
  }

  [[nodiscard]] bool all_are_written() {
    forget_written();
    return entries_.empty();
  }

  [[nodiscard]] u64 queued_candidates() const {
    u64 sum = 0;
    for (const Entry& entry : entries_) sum += entry.text.expired() ? 0 : entry.candidates;
    return sum;
  }

 private:
  struct Entry {
    std::weak_ptr<const std::string> text;
    u64 candidates;
  };

  // Behind a message that one subscriber holds up, those of other topics come and go.
  void forget_written() {
    while (!entries_.empty() && entries_.front().text.expired()) entries_.pop_front();
    if (entries_.size() < sweep_at_) return;
    std::erase_if(entries_, [](const Entry& entry) { return entry.text.expired(); });
    sweep_at_ = 2 * (entries_.size() + 1);
  }

  std::deque<Entry> entries_;
  size_t sweep_at_ = 0;
};

}  // namespace sluice
