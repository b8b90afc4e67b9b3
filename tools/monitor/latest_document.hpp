// The latest edition of a JSON document. It is made once, and served to any number of long polls.
#pragma once

#include <condition_variable>
#include <mutex>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

class LatestDocument {
 public:
  void publish(std::string json) {
    const std::scoped_lock lock(mutex_);
    json_ = std::move(json);
    ++edition_;
    changed_.notify_all();
  }

  // Waits a while for an edition other than `seen`, so that a page learns of each as it comes.
  std::string read(const std::string& seen) {
    std::unique_lock lock(mutex_);
    last_read_ = Clock::now();
    changed_.wait_for(lock, kLongestWait, [&] { return closed_ || std::to_string(edition_) != seen; });
    return R"({"edition":)" + std::to_string(edition_) + R"(,"content":)" + json_ + "}";
  }

  [[nodiscard]] bool watched() const {
    const std::scoped_lock lock(mutex_);
    return last_read_ && Clock::now() - *last_read_ < 2 * kLongestWait;
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  static constexpr std::chrono::seconds kLongestWait{2};

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::string json_ = "null";
  u64 edition_ = 0;
  std::optional<Clock::time_point> last_read_;
  bool closed_ = false;
};

}  // namespace sluice
