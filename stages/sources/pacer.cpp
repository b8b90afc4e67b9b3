#include "sluice/stages/sources/pacer.hpp"

#include <thread>
#include <utility>

namespace sluice {

using Seconds = std::chrono::duration<double>;

Clock::time_point Pacer::schedule_of_next(Rate rate) const {
  return start_ +
         std::chrono::ceil<Duration>(Seconds(static_cast<double>(writer_.next_frame() - first_frame_) / rate.hertz));
}

u64 Pacer::frames_due() {
  if (!rate_) return kUnbounded;
  const Clock::time_point now = Clock::now();
  const Clock::time_point next = schedule_of_next(*rate_);
  if (now >= next) return 1 + static_cast<u64>(std::min(Seconds(now - next).count() * rate_->hertz, 0x1p60));
  std::this_thread::sleep_until(std::min(next, now + writer_.idle()));
  slept_ = true;
  return 0;
}

Clock::time_point Pacer::arrival() {
  if (!rate_) return Clock::now();
  if (std::exchange(slept_, false)) awake_since_ = Clock::now();
  return std::max(schedule_of_next(*rate_), awake_since_);
}

}  // namespace sluice
