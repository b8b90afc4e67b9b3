// The other end of a UDP or ZeroMQ source.
#pragma once

#include <functional>
#include <memory>

#include "sluice/pipeline/stream.hpp"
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
  void send(u64 first, std::span<const std::byte> samples, std::span<const FrameLabel> labels = {});
  // Sends what it still holds, and if asked, the end of the stream.
  virtual void finish(bool ends_stream) = 0;

  [[nodiscard]] const Sent& sent() const { return sent_; }

 protected:
  explicit FrameSender(SendSettings settings) : settings_(std::move(settings)) {}

  [[nodiscard]] virtual u64 frames_per_message() const = 0;
  virtual void transmit(u64 first, std::span<const std::byte> samples, std::span<const FrameLabel> labels) = 0;

  // Repeats an attempt that itself waits a moment, and says why if that takes long. Throws once timeout runs out.
  // Returns false if it was told to stop.
  bool persist(const std::function<bool()>& attempt, std::string_view trouble);
  void count(u64 frames, u64 messages);

  const SendSettings settings_;

 private:
  // Returns how many frames from `first` on are due, once `least` are.
  u64 await_due(u64 first, u64 least);

  Sent sent_;
  std::optional<Clock::time_point> start_;  // of the first message
  std::optional<u64> first_frame_;
  Clock::time_point schedule_;  // of that frame
  u64 next_frame_ = 0;
};

}  // namespace sluice
