#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice::farm {

// What a letter holds is in messages.hpp, under the same name. The first of each group is what MpiTransport sorts by.
enum class Subject : std::uint8_t {
  // To a worker.
  draft,
  job,
  range,
  deal,
  amendment,
  credit,
  end_job,
  dismissal,
  // To the collector.
  hello,
  reading,
  readiness,
  range_answer,
  deal_answer,
  news,
  pulse,
  farewell,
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

// For any thread. Letters from one rank keep their order.
class Inbox {
 public:
  void put(Message letter) {
    const std::scoped_lock lock(mutex_);
    letters_.push_back(std::move(letter));
    came_.notify_one();
  }

  std::optional<Message> take(Duration patience) {
    std::unique_lock lock(mutex_);
    if (letters_.empty() && patience > Duration{}) came_.wait_for(lock, patience, [&] { return !letters_.empty(); });
    if (letters_.empty()) return std::nullopt;
    Message letter = std::move(letters_.front());
    letters_.pop_front();
    return letter;
  }

  Message take() {
    for (;;) {
      if (std::optional<Message> letter = take(std::chrono::seconds(1))) return std::move(*letter);
    }
  }

  [[nodiscard]] size_t size() const {
    const std::scoped_lock lock(mutex_);
    return letters_.size();
  }

  [[nodiscard]] bool holds(Subject subject) const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::find(letters_, subject, &Message::subject) != letters_.end();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable came_;
  std::deque<Message> letters_;
};

}  // namespace sluice::farm
