// The `zmq` and `udp` sources, where they have `hits`.
#include <fmt/format.h>

#include <zmq_addon.hpp>

#include "sluice/pipeline/source_variant.hpp"
#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/stages/io/udp_socket.hpp"
#include "sluice/stages/sources/hits/hit_reception.hpp"

namespace sluice {
namespace {

// Calls `receive` until the senders end, or a stop has been drained. It returns whether anything was waiting.
void receive_hits(HitReception& reception, BlockWriter& writer, const std::function<bool()>& receive,
                  const std::function<void(Duration)>& wait) {
  constexpr std::chrono::seconds kLongestHitDrain(2);
  std::optional<Clock::time_point> drain_until;
  while (!reception.has_ended()) {
    if (writer.stopping() && !drain_until) drain_until = Clock::now() + kLongestHitDrain;
    if (drain_until && Clock::now() > *drain_until) {
      writer.incident("stopped_with_backlog", "hits were still waiting when the source stopped; they are not counted");
      break;
    }
    if (receive()) continue;
    if (drain_until) break;
    wait(writer.idle());
  }
  reception.finish();
}

class ZmqHitSource final : public Source {
 public:
  void declare(Parameters& parameters) override {
    endpoint_settings_.declare(parameters);
    parameters.add("socket", kind_, "`pull` holds a fast sender back; `sub` lets it drop messages.");
    wire_.declare(parameters);
    parameters.add("queue", queue_, "The messages held from each sender while the ring is full.").between(1, 1e6);
    parameters.add("max_message", max_message_, "The most bytes in a message; larger ones are counted and lost.")
        .between(1024, 1e12);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    endpoint_ = endpoint_settings_.check(check);
    return wire_.plan("zmq", check);
  }

  void open(Device& /*consumer*/) override {
    GuardedSocket& socket =
        socket_.emplace(kind_ == Kind::pull ? zmq::socket_type::pull : zmq::socket_type::sub, max_message_);
    socket->set(zmq::sockopt::rcvhwm, static_cast<int>(queue_));
    if (kind_ == Kind::sub) socket->set(zmq::sockopt::subscribe, "");
    socket.attach(endpoint_);
  }

  void produce(BlockWriter& writer) override {
    HitReception reception(wire_, "message", writer);
    const auto wait = [&](Duration timeout) {
      socket_->reconnect_if_dropped();
      wait_for_message(**socket_, timeout);
    };
    receive_hits(reception, writer, [&] { return receive(reception, writer); }, wait);
  }

 private:
  enum class Kind : std::uint8_t { pull, sub };
  friend constexpr auto enum_names(Kind /*tag*/) { return std::array<std::string_view, 2>{"pull", "sub"}; }

  bool receive(HitReception& reception, BlockWriter& writer) {
    for (const Trouble& trouble : socket_->take_troubles())
      writer.incident(trouble.cause, trouble.warning(), trouble.count);
    std::vector<zmq::message_t> parts;
    if (!zmq::recv_multipart(**socket_, std::back_inserter(parts), zmq::recv_flags::dontwait)) return false;
    const auto bytes_of = [](const zmq::message_t& part) { return std::span(part.data<std::byte>(), part.size()); };
    if (parts.size() > 2) {
      reception.refuse(fmt::format("it has {} parts, not 1 or 2", parts.size()));
    } else {
      reception.take(parts.size() == 2 ? bytes_of(parts[0]) : std::span<const std::byte>(), bytes_of(parts.back()),
                     Clock::now());
    }
    return true;
  }

  EndpointSettings endpoint_settings_;
  Endpoint endpoint_;
  Kind kind_ = Kind::pull;
  HitWire wire_;
  u64 queue_ = 64;
  u64 max_message_ = u64{64} << 20U;
  std::optional<GuardedSocket> socket_;
};

class UdpHitSource final : public Source {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("bind", bind_, "Where to listen, as in `udp://127.0.0.1:5600`.").required();
    wire_.declare(parameters);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    if (!check.faulty("bind")) check.attempt("bind", [&] { address_ = UdpAddress::parse(bind_); });
    std::optional<SourceInfo> info = wire_.plan("udp", check);
    if (info) info->on_overload = OnOverload::drop_newest;
    return info;
  }

  void open(Device& /*consumer*/) override { socket_.emplace(address_, UdpReceiver::kUsualBuffer); }

  void produce(BlockWriter& writer) override {
    HitReception reception(wire_, "packet", writer);
    receive_hits(
        reception, writer, [&] { return receive(reception); }, [&](Duration timeout) { socket_->wait(timeout); });
  }

 private:
  bool receive(HitReception& reception) {
    const size_t count = socket_->receive();
    const Clock::time_point now = Clock::now();
    for (size_t datagram = 0; datagram < count; ++datagram) {
      socket_->for_each_packet(datagram, [&](std::span<const std::byte> packet) {
        if (packet.size() < sizeof(HitHeader)) return reception.refuse("it is shorter than its header");
        reception.take(packet.first(sizeof(HitHeader)), packet.subspan(sizeof(HitHeader)), now);
      });
    }
    return count != 0;
  }

  std::string bind_;
  UdpAddress address_;
  HitWire wire_;
  std::optional<UdpReceiver> socket_;
};

const VariantRegistration<ZmqHitSource> kZmqHits("zmq", "hits", "Receives rows of hits over ZeroMQ.");
const VariantRegistration<UdpHitSource> kUdpHits("udp", "hits", "Receives rows of hits in UDP packets.");

}  // namespace
}  // namespace sluice
