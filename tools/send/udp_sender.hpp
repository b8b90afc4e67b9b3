// Sends frames as the numbered packets that the `udp` source takes.
#pragma once

#include <poll.h>

#include "sluice/stages/io/udp_socket.hpp"
#include "sluice/tools/send/frame_sender.hpp"

namespace sluice {

class UdpSender final : public FrameSender {
 public:
  explicit UdpSender(const SendSettings& settings)
      : FrameSender(settings),
        layout_(settings.header, settings.frame_bytes, settings.payload.value_or(PacketLayout::kUsualPayload)),
        socket_(UdpAddress::parse(settings.address), UdpSocket::Use::connect),
        headers_(kBatch * layout_.header_bytes()) {
    if (!settings.description.empty() && DescriptionPacket::suits(settings.header))
      description_ = DescriptionPacket::of(settings.description);
  }

  void finish(bool ends_stream) override {
    send_unfilled();
    if (left_out_ > 0) {
      settings_.warn(fmt::format("left out {} frames after gaps, since a header that counts packets cannot place them",
                                 left_out_));
    }
    // The end may be lost like any packet, most of all just after a burst.
    for (const int pause_ms : {0, 1, 10, 100}) {
      if (!ends_stream || (settings_.stopping() && !heard_)) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
      add(next_number_, {});
      if (!flush() || (pause_ms > 0 && was_refused(0))) return;
    }
  }

 private:
  static constexpr size_t kBatch = 32;

  [[nodiscard]] u64 frames_per_message() const override { return layout_.frames_per_packet(); }

  void transmit(u64 first, std::span<const std::byte> samples, std::span<const FrameLabel> /*labels*/) override {
    if (!layout_.counts_frames() && layout_.frames_per_packet() > 1) samples = keep_packets_full(first, samples);
    for (u64 number = layout_.number_of(first); !samples.empty(); number = next_number_) {
      const u64 bytes = std::min(layout_.bytes_of(number), samples.size());
      add(number, samples.first(bytes));
      samples = samples.subspan(bytes);
    }
    flush();
  }

  // A packet's number then fixes its frames. Returns those that make whole packets, and moves `first` to them.
  std::span<const std::byte> keep_packets_full(u64& first, std::span<const std::byte> samples) {
    const u64 frame_bytes = layout_.frame_bytes();
    const u64 per_packet = layout_.frames_per_packet();
    if (first != unfilled_first_ + (unfilled_.size() / frame_bytes)) send_unfilled();
    const u64 leading = std::min((per_packet - (first % per_packet)) % per_packet * frame_bytes, samples.size());
    if (unfilled_.empty()) {
      left_out_ += leading / frame_bytes;
    } else {
      unfilled_.insert(unfilled_.end(), samples.data(), samples.data() + leading);
      if (unfilled_.size() < layout_.payload()) return {};
      send_unfilled();
    }
    first += leading / frame_bytes;
    samples = samples.subspan(leading);
    const u64 whole = samples.size() - (samples.size() % layout_.payload());
    unfilled_first_ = first + (whole / frame_bytes);
    unfilled_.assign(samples.data() + whole, samples.data() + samples.size());
    return samples.first(whole);
  }

  void send_unfilled() {
    if (unfilled_.empty()) return;
    add(layout_.number_of(unfilled_first_), unfilled_);
    flush();
    unfilled_.clear();
  }

  void add(u64 number, std::span<const std::byte> samples) {
    std::byte* header = &headers_[queued_ * layout_.header_bytes()];
    layout_.write_number(number, header);
    pieces_[queued_] = {{{header, layout_.header_bytes()}, {const_cast<std::byte*>(samples.data()), samples.size()}}};
    messages_[queued_].msg_hdr = {.msg_iov = pieces_[queued_].data(), .msg_iovlen = 2};
    next_number_ = number + layout_.span_of(samples.size());
    if (++queued_ == kBatch || !heard_) flush();
  }

  // Whether a host has answered a packet, within this time, to say that nothing listens.
  [[nodiscard]] bool was_refused(int milliseconds) const {
    pollfd item{socket_.descriptor(), 0, 0};
    poll(&item, 1, milliseconds);
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket_.descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
    return error == ECONNREFUSED;
  }

  // The first packet is repeated for as long as it is refused, so that the receiver may start second.
  bool send_first() {
    const auto attempt = [&] {
      described_at_.reset();
      if (describe_if_due() && send_from(0) > 0 && !was_refused(/*milliseconds=*/5)) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return false;
    };
    return !settings_.stopping() && persist(attempt, "nothing listens there");
  }

  // Returns false if the kernel tells of an earlier packet's refusal.
  bool describe_if_due() {
    const Clock::time_point now = Clock::now();
    if (description_.empty() || (described_at_ && now - *described_at_ < DescriptionPacket::kPeriod)) return true;
    if (::send(socket_.descriptor(), description_.data(), description_.size(), 0) < 0) {
      throw_unless_refused();
      return false;
    }
    described_at_ = now;
    return true;
  }

  // Returns how many went: none if the kernel tells of an earlier one's refusal.
  size_t send_from(size_t first) {
    const int count = sendmmsg(socket_.descriptor(), &messages_[first], static_cast<unsigned>(queued_ - first), 0);
    if (count < 0) throw_unless_refused();
    return std::max(count, 0);
  }

  void throw_unless_refused() const {
    if (errno != ECONNREFUSED)
      throw std::runtime_error(fmt::format("cannot send to {}: {}", settings_.address, last_system_error()));
  }

  // Returns false if the receiver is not there.
  bool flush() {
    if (queued_ == 0) return true;
    const bool is_end = pieces_[0][1].iov_len == 0;
    size_t done = 0;
    if (!heard_) {
      heard_ = send_first();
      done = heard_ ? 1 : 0;
    }
    while (heard_ && done < queued_) {
      const size_t count = describe_if_due() ? send_from(done) : 0;
      if (count == 0 && is_end) break;
      if (count == 0 && !std::exchange(warned_of_refusal_, true))
        settings_.warn(fmt::format("nothing listens at {} any more, so packets are lost", settings_.address));
      done += count;
    }
    for (size_t index = 0; index < done; ++index) bytes_sent_ += pieces_[index][1].iov_len;
    if (!is_end) count((bytes_sent_ / layout_.frame_bytes()) - sent().frames, done);
    return done == std::exchange(queued_, 0);
  }

  PacketLayout layout_;
  UdpSocket socket_;
  std::vector<std::byte> headers_;
  std::array<std::array<iovec, 2>, kBatch> pieces_{};
  std::array<mmsghdr, kBatch> messages_{};
  std::string description_;  // the whole packet, or none
  std::optional<Clock::time_point> described_at_;
  size_t queued_ = 0;
  u64 next_number_ = 0;
  u64 bytes_sent_ = 0;
  std::vector<std::byte> unfilled_;
  u64 unfilled_first_ = 0;
  u64 left_out_ = 0;
  bool heard_ = false;
  bool warned_of_refusal_ = false;
};

}  // namespace sluice
