// The kinds of message between ranks, and the queue in which they wait for a thread.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice::farm {

// What a message holds is in messages.hpp, under the same name. The first of each group is what MpiTransport sorts by.
enum class Subject : std::uint8_t {
  // To a worker.
  draft,
  job,
  range,
  deal,
  amendment,
  credit,
  end_job,
  quit,
  // To the collector.
  hello,
  reading,
  readiness,
  range_answer,
  deal_answer,
  news,
  pulse,
  has_quit,
  // To whoever watches the collector's run.
  warning,
  signal,
  // From the collector's MpiTransport to every other, and to no inbox.
  heartbeat
};

struct Message {
  u64 from = 0;
  Subject subject{};
  std::string body;
};

// For any thread. Messages from one rank keep their order.
class Inbox {
 public:
  void put(Message message) {
    const std::scoped_lock lock(mutex_);
    messages_.push_back(std::move(message));
    came_.notify_one();
  }

  std::optional<Message> take(Duration timeout) {
    std::unique_lock lock(mutex_);
    if (messages_.empty() && timeout > Duration{}) came_.wait_for(lock, timeout, [&] { return !messages_.empty(); });
    if (messages_.empty()) return std::nullopt;
    Message message = std::move(messages_.front());
    messages_.pop_front();
    return message;
  }

  Message take() {
    for (;;) {
      if (std::optional<Message> message = take(std::chrono::seconds(1))) return std::move(*message);
    }
  }

  [[nodiscard]] size_t size() const {
    const std::scoped_lock lock(mutex_);
    return messages_.size();
  }

  [[nodiscard]] bool holds(Subject subject) const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::find(messages_, subject, &Message::subject) != messages_.end();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable came_;
  std::deque<Message> messages_;
};

}  // namespace sluice::farm
