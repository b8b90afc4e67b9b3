// The other end of a UDP or ZeroMQ source.
#pragma once

#include <fmt/format.h>

#include <thread>
#include <utility>

#include "sluice/pipeline/stream.hpp"
#include "sluice/pipeline/system/waiting.hpp"
#include "sluice/stages/io/curve_keys.hpp"
#include "sluice/stages/io/packet_layout.hpp"

namespace sluice {

struct SendSettings {
  std::string address;
  u64 frame_bytes = 1;
  std::string description{};  // of the frames, if they are to have one: see WireHeader::describe()
  std::optional<double> frames_per_second;
  std::optional<u64> payload;                   // the most bytes of samples in a packet or message
  Duration timeout = std::chrono::seconds(30);  // with a receiver that is absent or takes nothing

  PacketHeader header;  // for UDP only
  // For ZeroMQ only:
  bool bind = false;
  bool publish = false;
  CurveKeys keys{};

  std::function<bool()> stopping = [] { return false; };
  std::function<void(const std::string&)> warn = [](const std::string& /*message*/) {};

  [[nodiscard]] bool is_udp() const { return address.starts_with("udp://"); }
};

struct Sent {
  u64 frames = 0;
  u64 messages = 0;  // or packets
  Duration time{};   // from the first
};

class FrameSender : Immovable {
 public:
  // Throws an InputError.
  static std::unique_ptr<FrameSender> open(const SendSettings& settings);
  virtual ~FrameSender() = default;

  // Sends each frame when it is due, until it is told to stop. A jump forward is a gap, and one back a restart.
  // There is a label for each frame, or for none.
  void send(u64 first, std::span<const std::byte> samples, std::span<const FrameLabel> labels = {}) {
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

  // Sends what it still holds, and if asked, the end of the stream.
  virtual void finish(bool ends_stream) = 0;

  [[nodiscard]] const Sent& sent() const { return sent_; }

 protected:
  explicit FrameSender(SendSettings settings) : settings_(std::move(settings)) {}

  [[nodiscard]] virtual u64 frames_per_message() const = 0;
  virtual void transmit(u64 first, std::span<const std::byte> samples, std::span<const FrameLabel> labels) = 0;

  // Repeats an attempt that itself waits a moment, and says why if that takes long. Throws once timeout runs out.
  // Returns false if it was told to stop.
  bool persist(const std::function<bool()>& attempt, std::string_view trouble) {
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

  void count(u64 frames, u64 messages) {
    const Clock::time_point now = Clock::now();
    start_ = start_.value_or(now);
    sent_ = {sent_.frames + frames, sent_.messages + messages, now - *start_};
  }

  const SendSettings settings_;

 private:
  using Seconds = std::chrono::duration<double>;
  static constexpr Seconds kLongestFilling{0.01};  // of one message
  static constexpr Seconds kStopCheckPeriod{0.05};
  static constexpr Seconds kLongestSilence{1};

  // Returns how many frames from `first` on are due, once `least` are.
  u64 await_due(u64 first, u64 least) {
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

  Sent sent_;
  std::optional<Clock::time_point> start_;  // of the first message
  std::optional<u64> first_frame_;
  Clock::time_point schedule_;  // of that frame
  u64 next_frame_ = 0;
};

}  // namespace sluice
