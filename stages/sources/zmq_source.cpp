#include <fmt/format.h>

#include <zmq_addon.hpp>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/stages/sources/arrival_bound.hpp"
#include "sluice/stages/sources/frame_keys.hpp"
#include "sluice/stages/sources/message_order.hpp"

namespace sluice {
namespace {

enum class SocketKind : std::uint8_t { pull, sub };
constexpr auto enum_names(SocketKind /*tag*/) {
  return std::array<std::string_view, 2>{"pull", "sub"};
}

constexpr std::chrono::seconds kLongestDrain(2);
constexpr u64 kUsualMaxMessage = u64{64} << 20U;
// ZeroMQ hangs up on a part that is too large, losing what follows it. Parts up to here are cheaper to read and skip.
constexpr u64 kAlwaysRead = u64{64} << 10U;

class ZmqSource final : public Source {
 public:
  void declare(Parameters& parameters) override {
    endpoint_settings_.declare(parameters);
    parameters.add("socket", kind_, "`pull` holds a fast sender back; `sub` lets it drop messages.");
    frame_keys_.declare(parameters);
    parameters.add("queue", queue_, "The messages held from each sender while the ring is full.").between(1, 1e6);
    parameters
        .add("max_message", max_message_,
             "The most bytes in a message; larger ones are counted and lost. By default 64 MiB, or two frames if that "
             "is more.")
        .between(1, 1e12);
    parameters
        .add("restart_after", restart_after_,
             "The messages that must go back, each after the last, to show that the sender restarted. They are held "
             "meanwhile. A step back to 0 shows it at once.")
        .between(1, 4096);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    endpoint_ = endpoint_settings_.check(check);
    const std::optional<StreamInfo> stream = frame_keys_.describe(check);
    if (!stream) return std::nullopt;
    SourceInfo info{.stream = *stream, .format = "zmq", .live = true};
    info.stream.has_labels = true;
    stream_ = info.stream;
    frame_bytes_ = info.stream.frame_bytes();
    max_message_ = max_message_.value_or(std::max(kUsualMaxMessage, saturating_mul(frame_bytes_, 2)));
    if (*max_message_ < frame_bytes_)
      check.refuse("max_message", fmt::format("no message could pass, since one frame has {} bytes", frame_bytes_));
    return info;
  }

  void open(Device& /*consumer*/) override {
    socket_.emplace(kind_ == SocketKind::pull ? zmq::socket_type::pull : zmq::socket_type::sub,
                    std::max(*max_message_, kAlwaysRead));
    socket().set(zmq::sockopt::rcvhwm, static_cast<int>(queue_));
    if (kind_ == SocketKind::sub) socket().set(zmq::sockopt::subscribe, "");
    socket_->attach(endpoint_);
  }

  void produce(BlockWriter& writer) override {
    MessageOrder order(restart_after_, writer);
    receive(order, writer);
    order.finish();
    count_troubles(writer);
  }

 private:
  zmq::socket_t& socket() { return **socket_; }

  void count_troubles(BlockWriter& writer) {
    for (const Trouble& trouble : socket_->take_troubles()) {
      for (u64 each = 0; each < trouble.count; ++each) writer.incident(trouble.cause, trouble.warning());
    }
  }

  void receive(MessageOrder& order, BlockWriter& writer) {
    std::vector<zmq::message_t> parts;
    ArrivalBound arrivals(queue_, Clock::now());
    std::optional<Clock::time_point> drain_until;
    while (!drain_until || Clock::now() < *drain_until) {
      if (writer.stopping() && !drain_until) drain_until = Clock::now() + kLongestDrain;
      count_troubles(writer);
      parts.clear();
      if (!zmq::recv_multipart(socket(), std::back_inserter(parts), zmq::recv_flags::dontwait)) {
        if (drain_until) return;
        socket_->reconnect_if_dropped();
        order.expire(Clock::now());
        wait_for_message(socket(), writer.idle());
        arrivals.was_empty(Clock::now());
        continue;
      }
      const Clock::time_point arrival = arrivals.took_one(Clock::now());
      std::optional<WireHeader> header = check_message(parts, writer);
      if (!header) continue;
      const bool is_end = parts.back().empty();
      order.take({std::move(*header), std::move(parts.back()), arrival});
      if (is_end) return;
    }
    writer.incident("stopped_with_backlog",
                    "messages were still waiting when the source stopped; they are not counted");
  }

  // Gives nothing for a message that is to be skipped, and counts it.
  std::optional<WireHeader> check_message(const std::vector<zmq::message_t>& parts, BlockWriter& writer) const {
    const u64 sample_bytes = parts.back().size();
    if (const u64 bytes = sample_bytes + (parts.size() > 1 ? parts[0].size() : 0); bytes > *max_message_) {
      writer.incident(std::string(Trouble::kOversized),
                      fmt::format("skipping a message of {} bytes, since max_message is {}. Any more are only counted",
                                  bytes, *max_message_));
      return std::nullopt;
    }
    try {
      if (parts.size() > 2) throw InputError(fmt::format("it has {} parts, not 1 or 2", parts.size()));
      WireHeader header = parts.size() == 2
                              ? WireHeader::parse(parts[0].to_string_view(), sample_bytes / frame_bytes_, stream_)
                              : WireHeader{};
      if (sample_bytes % frame_bytes_ != 0)
        throw InputError(fmt::format("its {} bytes are not whole frames of {}", sample_bytes, frame_bytes_));
      return header;
    } catch (const InputError& error) {
      writer.incident("malformed_messages",
                      fmt::format("skipping a malformed message: {}. Any more are only counted", error.what()));
      return std::nullopt;
    }
  }

  EndpointSettings endpoint_settings_;
  Endpoint endpoint_;
  SocketKind kind_ = SocketKind::pull;
  FrameKeys frame_keys_;
  u64 queue_ = 64;
  std::optional<u64> max_message_;
  u64 restart_after_ = 3;
  StreamInfo stream_;
  u64 frame_bytes_ = 1;
  std::optional<GuardedSocket> socket_;
};

const Registration<ZmqSource> kRegistration("zmq", "Receives raw frames over ZeroMQ.");

}  // namespace
}  // namespace sluice
