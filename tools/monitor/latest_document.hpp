// The latest edition of a JSON document. It is made once, and served to any number of long polls.
#pragma once

#include <atomic>

#include "sluice/pipeline/system/guarded.hpp"

namespace sluice {

class LatestDocument {
 public:
  void publish(std::string json) {
    const auto latest = latest_.edit();
    latest->json = std::move(json);
    ++latest->edition;
  }

  // Waits a while for an edition other than `seen`, so that a page learns of each as it comes.
  std::string read(const std::string& seen) {
    watched_until_ = Clock::now() + (2 * kLongestWait);
    const auto has_news = [&](const Latest& now) { return now.is_closed || std::to_string(now.edition) != seen; };
    const auto latest = latest_.edit_when(has_news, kLongestWait);
    return R"({"edition":)" + std::to_string(latest->edition) + R"(,"content":)" + latest->json + "}";
  }

  [[nodiscard]] bool watched() const { return Clock::now() < watched_until_.load(); }
  void close() { latest_.edit()->is_closed = true; }

 private:
  static constexpr std::chrono::seconds kLongestWait{2};

  struct Latest {
    std::string json = "null";
    u64 edition = 0;
    bool is_closed = false;
  };

  Guarded<Latest> latest_;
  std::atomic<Clock::time_point> watched_until_{};
};

}  // namespace sluice
