// Lets the `zmq` sink count what it has really delivered.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>
#include <zmq.hpp>

#include "sluice/kernels/device/device.hpp"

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
  void enter(const Text& text, u64 candidates) { entries_.push_back({text, candidates, Clock::now()}); }

  // Calls `attend`, which says whether a subscriber has left. ZeroMQ then lets go of that one's messages as if they
  // were written, so this returns the candidates of a backlog, if there was one, and forgets them.
  template <class Attend>
  u64 review(const Attend& attend) {
    const u64 written = forget_written();
    const bool had_backlog = std::exchange(has_backlog_, is_held_up());
    if (!attend() || !(had_backlog || has_backlog_)) return 0;
    u64 doubtful = written;
    for (Entry& entry : entries_) doubtful += std::exchange(entry.candidates, 0);
    return doubtful;
  }

  [[nodiscard]] bool all_are_written() const {
    return std::ranges::all_of(entries_, [](const Entry& entry) { return entry.text.expired(); });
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
    Clock::time_point sent;
  };

  [[nodiscard]] bool is_held_up() const {
    constexpr std::chrono::milliseconds kLongestPassage(100);
    return !entries_.empty() && Clock::now() - entries_.front().sent > kLongestPassage;
  }

  // Returns their candidates. Behind a message that one subscriber holds up, those of other topics come and go.
  u64 forget_written() {
    u64 candidates = 0;
    for (; !entries_.empty() && entries_.front().text.expired(); entries_.pop_front())
      candidates += entries_.front().candidates;
    if (entries_.size() < sweep_at_) return candidates;
    std::erase_if(entries_, [&](const Entry& entry) {
      const bool is_written = entry.text.expired();
      if (is_written) candidates += entry.candidates;
      return is_written;
    });
    sweep_at_ = 2 * (entries_.size() + 1);
    return candidates;
  }

  std::deque<Entry> entries_;
  size_t sweep_at_ = 0;
  bool has_backlog_ = false;
};

}  // namespace sluice
