#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice::farm {

// What a letter holds is in messages.hpp, under the same name. The first of each group is what Post sorts by.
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
  // From the collector's Post to every other, and to no inbox.
  heartbeat
};

struct Letter {
  u64 from = 0;
  Subject subject{};
  std::string body;
};

// For any thread. Letters from one rank keep their order.
class Inbox {
 public:
  void put(Letter letter) {
    const std::scoped_lock lock(mutex_);
    letters_.push_back(std::move(letter));
    came_.notify_one();
  }

  std::optional<Letter> take(Duration patience) {
    std::unique_lock lock(mutex_);
    if (letters_.empty() && patience > Duration{}) came_.wait_for(lock, patience, [&] { return !letters_.empty(); });
    if (letters_.empty()) return std::nullopt;
    Letter letter = std::move(letters_.front());
    letters_.pop_front();
    return letter;
  }

  Letter take() {
    for (;;) {
      if (std::optional<Letter> letter = take(std::chrono::seconds(1))) return std::move(*letter);
    }
  }

  [[nodiscard]] size_t size() const {
    const std::scoped_lock lock(mutex_);
    return letters_.size();
  }

  [[nodiscard]] bool holds(Subject subject) const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::find(letters_, subject, &Letter::subject) != letters_.end();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable came_;
  std::deque<Letter> letters_;
};

}  // namespace sluice::farm
