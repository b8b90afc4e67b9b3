#include <fmt/format.h>

#include <cstring>
#include <zmq_addon.hpp>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/stages/sources/arrival_bound.hpp"
#include "sluice/stages/sources/frame_keys.hpp"
#include "sluice/stages/sources/wire_header.hpp"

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
             "Takes this many late messages in a row, each continuing the last, for a sender that restarted. By "
             "default only a step back to 0 is.")
        .at_least(1);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    endpoint_ = endpoint_settings_.check(check);
    const std::optional<StreamInfo> stream = frame_keys_.describe(check);
    if (!stream) return std::nullopt;
    SourceInfo info{.stream = *stream, .format = "zmq", .live = true};
    info.stream.has_labels = true;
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
    receive(writer);
    count_troubles(writer);
  }

 private:
  zmq::socket_t& socket() { return **socket_; }

  void count_troubles(BlockWriter& writer) {
    for (const Trouble& trouble : socket_->take_troubles()) {
      for (u64 each = 0; each < trouble.count; ++each) writer.incident(trouble.cause, trouble.warning());
    }
  }

  void receive(BlockWriter& writer) {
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
        wait_for_message(socket(), writer.idle());
        arrivals.was_empty(Clock::now());
        continue;
      }
      try {
        if (!accept(parts, arrivals.took_one(Clock::now()), writer)) return;
      } catch (const InputError& error) {
        writer.incident("malformed_messages",
                        fmt::format("skipping a malformed message: {}. Any more are only counted", error.what()));
      }
    }
    writer.incident("stopped_with_backlog",
                    "messages were still waiting when the source stopped; they are not counted");
  }

  bool is_restart(u64 first, u64 frames) {
    late_in_a_row_ = first == late_end_ ? late_in_a_row_ + 1 : 1;
    late_end_ = first + frames;
    return first == 0 || late_in_a_row_ >= restart_after_.value_or(kUnbounded);
  }

  // Returns false at the end of the stream.
  bool accept(const std::vector<zmq::message_t>& parts, Clock::time_point arrival, BlockWriter& writer) {
    if (const u64 bytes = parts.back().size() + (parts.size() > 1 ? parts[0].size() : 0); bytes > *max_message_) {
      writer.incident(std::string(Trouble::kOversized),
                      fmt::format("skipping a message of {} bytes, since max_message is {}. Any more are only counted",
                                  bytes, *max_message_));
      return true;
    }
    if (parts.size() > 2) throw InputError(fmt::format("it has {} parts, not 1 or 2", parts.size()));
    const zmq::message_t& data = parts.back();
    if (data.size() % frame_bytes_ != 0)
      throw InputError(fmt::format("its {} bytes are not whole frames of {}", data.size(), frame_bytes_));
    const u64 frames = data.size() / frame_bytes_;
    const WireHeader header = parts.size() == 2 ? WireHeader::parse(parts[0].to_string_view(), frames) : WireHeader{};

    const u64 first = header.first.value_or(writer.next_frame());
    if (frames > 0 && first < writer.next_frame()) {
      if (!is_restart(first, frames)) {
        writer.incident("late_messages",
                        fmt::format("skipping a message that goes back to frame {} from {}. Any more are only counted. "
                                    "Check that 'dtype' and 'shape' are the sender's. If senders may restart at other "
                                    "numbers than 0, set 'restart_after'",
                                    first, writer.next_frame()));
        return true;
      }
      writer.incident("sender_restarts", fmt::format("the sender's frame numbers began again at {}", first));
      writer.restart();
    }
    late_in_a_row_ = 0;
    writer.skip_to(std::max(first, writer.next_frame()));
    for (u64 done = 0; done < frames;) {
      const std::span<std::byte> room = writer.room();
      const u64 count = std::min(room.size() / frame_bytes_, frames - done);
      std::memcpy(room.data(), data.data<std::byte>() + (done * frame_bytes_), count * frame_bytes_);
      writer.wrote(
          count, arrival,
          header.labels.empty() ? std::span<const FrameLabel>() : std::span(header.labels).subspan(done, count));
      done += count;
    }
    return frames > 0;
  }

  EndpointSettings endpoint_settings_;
  Endpoint endpoint_;
  SocketKind kind_ = SocketKind::pull;
  FrameKeys frame_keys_;
  u64 queue_ = 64;
  std::optional<u64> max_message_;
  std::optional<u64> restart_after_;
  u64 frame_bytes_ = 1;
  u64 late_in_a_row_ = 0;
  u64 late_end_ = 0;
  std::optional<GuardedSocket> socket_;
};

const Registration<ZmqSource> kRegistration("zmq", "Receives raw frames over ZeroMQ.");

}  // namespace
}  // namespace sluice
