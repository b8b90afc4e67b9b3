#include "sluice/tools/send/frame_sender.hpp"

#include <thread>
#include <utility>

#include "sluice/pipeline/system/waiting.hpp"
#include "sluice/tools/send/udp_sender.hpp"
#include "sluice/tools/send/zmq_sender.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kLongestFilling = 10ms;  // of one message
constexpr Seconds kStopCheckPeriod = 50ms;
constexpr Seconds kLongestSilence = 1s;

}  // namespace

std::unique_ptr<FrameSender> FrameSender::open(const SendSettings& settings) {
  if (settings.is_udp()) return std::make_unique<UdpSender>(settings);
  if (settings.address.starts_with("tcp://") || settings.address.starts_with("ipc://"))
    return std::make_unique<ZmqSender>(settings);
  throw InputError(fmt::format("'{}' begins with none of udp://, tcp:// and ipc://", settings.address));
}

void FrameSender::send(u64 first, std::span<const std::byte> samples, std::span<const FrameLabel> labels) {
  const double filled = settings_.frames_per_second.value_or(0x1p60) * kLongestFilling.count();
  const auto step = static_cast<u64>(std::clamp(filled, 1.0, static_cast<double>(frames_per_message())));
  const u64 frames = samples.size() / settings_.frame_bytes;
  if (first < next_frame_) first_frame_.reset();  // a recorded restart
  for (u64 done = 0; done < frames;) {
    const u64 left = frames - done;
    const u64 due = await_due(first + done, std::min(step, left));
    if (settings_.stopping()) return;
    const u64 count = due >= left ? left : due - (due % step);
    transmit(first + done, samples.subspan(done * settings_.frame_bytes, count * settings_.frame_bytes),
             labels.empty() ? labels : labels.subspan(done, count));
    done += count;
    next_frame_ = first + done;
    if (first_frame_) continue;
    first_frame_ = next_frame_ - 1;  // the schedule starts once the receiver is there
    schedule_ = Clock::now();
  }
}

u64 FrameSender::await_due(u64 first, u64 least) {
  if (!settings_.frames_per_second) return kUnbounded;
  if (!first_frame_) return least;
  const double rate = *settings_.frames_per_second;
  if (const Seconds gap(static_cast<double>(first - next_frame_) / rate); gap > kLongestSilence)
    settings_.warn(fmt::format("waiting {:.3g} s for a gap in the input to pass", gap.count()));
  for (Backoff backoff(Wait::adaptive); !settings_.stopping();) {
    const double due =
        (Seconds(Clock::now() - schedule_).count() * rate) + 1 - static_cast<double>(first - *first_frame_);
    if (due >= static_cast<double>(least)) return static_cast<u64>(std::min(due, 0x1p60));
    if (!backoff.poll_again())
      std::this_thread::sleep_for(std::min(Seconds((static_cast<double>(least) - due) / rate), kStopCheckPeriod));
  }
  return 0;
}

bool FrameSender::persist(const std::function<bool()>& attempt, std::string_view trouble) {
  const Clock::time_point since = Clock::now();
  for (bool warned = false; !attempt();) {
    const Duration waited = Clock::now() - since;
    if (settings_.stopping() && waited > kLongestSilence / 2) return false;
    if (waited > settings_.timeout) {
      throw std::runtime_error(fmt::format("gave up on {} after {} and {} frames: {}", settings_.address,
                                           format_duration(settings_.timeout), sent_.frames, trouble));
    }
    if (waited > kLongestSilence && !std::exchange(warned, true)) {
      settings_.warn(
          fmt::format("waiting up to {} on {}: {}", format_duration(settings_.timeout), settings_.address, trouble));
    }
  }
  return true;
}

void FrameSender::count(u64 frames, u64 messages) {
  const Clock::time_point now = Clock::now();
  start_ = start_.value_or(now);
  sent_ = {sent_.frames + frames, sent_.messages + messages, now - *start_};
}

}  // namespace sluice
