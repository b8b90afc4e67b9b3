#include <utility>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/io/udp_socket.hpp"
#include "sluice/stages/sources/arrival_bound.hpp"
#include "sluice/stages/sources/frame_keys.hpp"
#include "sluice/stages/sources/packet_order.hpp"
#include "sluice/stages/sources/wire_header.hpp"

namespace sluice {
namespace {

constexpr std::chrono::seconds kLongestUdpDrain(2);

struct Endings {
  bool by_packet = true;
  std::optional<Duration> by_silence;
};

// One run's receiving. While packets come in order, the kernel copies their samples straight into the ring.
class Reception {
 public:
  Reception(UdpReceiver& socket, const StreamInfo& stream, const PacketLayout& layout,
            const PacketOrder::Limits& limits, const Endings& endings, BlockWriter& writer)
      : socket_(socket),
        stream_(stream),
        layout_(layout),
        endings_(endings),
        writer_(writer),
        frames_(layout, writer),
        order_(layout, limits, frames_, writer),
        arrivals_(batches_in_buffer(), Clock::now()) {}

  void run() {
    std::optional<Clock::time_point> drain_until;
    Backoff patience(writer_.limits().wait);
    while (!order_.ended() && !misfit_has_ended_) {
      if (writer_.stopping() && !drain_until) drain_until = Clock::now() + kLongestUdpDrain;
      if (drain_until && Clock::now() > *drain_until) {
        writer_.incident("stopped_with_backlog",
                         "packets were still waiting when the source stopped; they are not counted");
        break;
      }
      if (receive_batch()) {
        patience.reset();
      } else if (drain_until || !await_packets(patience)) {
        break;
      }
    }
    order_.finish();
    // After an end packet, any drops are of its repeats.
    if (!order_.ended()) socket_.refresh_drops();
    count_drops();
  }

 private:
  [[nodiscard]] u64 batches_in_buffer() const {
    constexpr u64 kLeastCost = 512;  // of a packet to the kernel
    return 1 + (2 * socket_.buffer_bytes() / (layout_.payload() + kLeastCost) / UdpReceiver::kBatch);
  }

  // Returns false once the silence has ended the stream.
  bool await_packets(Backoff& patience) {
    const Clock::time_point now = Clock::now();
    if (endings_.by_silence && heard_at_ && now - *heard_at_ >= *endings_.by_silence) return false;
    const Duration until_expiry = order_.expire(now);
    const Duration timeout = std::min(until_expiry, writer_.idle());
    if (!order_.ended() && !patience.poll_again()) socket_.wait(timeout);
    arrivals_.was_empty(Clock::now());
    return true;
  }

  // Returns whether there was anything.
  bool receive_batch() {
    std::array<std::span<std::byte>, UdpReceiver::kBatch> places;
    const std::optional<u64> next = order_.next_in_step();
    const size_t foreseen = next && !joining_ && !misfit_until_ ? frames_.foresee(*next, places) : 0;
    const size_t count = socket_.receive(layout_.header_bytes(), std::span(places).first(foreseen));
    if (count == 0) return false;
    const Clock::time_point now = Clock::now();
    const Clock::time_point arrival = arrivals_.took_one(now);
    if (count < UdpReceiver::kBatch) arrivals_.was_empty(now);
    heard_at_ = now;
    count_drops();

    size_t index = 0;
    for (; index < std::min(count, foreseen); ++index) {
      const std::span<const std::byte> bytes = socket_.bytes(index);
      if (bytes.size() != layout_.header_bytes() + places[index].size() || socket_.is_joined(index)) break;
      const std::optional<u64> counter = layout_.read_number(bytes.data());
      if (!counter || !order_.is_next(*counter)) break;
      order_.take({*counter, places[index], arrival, now});
    }
    // The rest lie in the wrong places, where the frames to come would overwrite them.
    for (size_t misplaced = index; misplaced < count; ++misplaced) socket_.gather(misplaced);
    joining_ = false;
    for (; index < count; ++index) {
      joining_ = joining_ || socket_.is_joined(index);
      socket_.for_each_packet(index, [&](std::span<const std::byte> packet) { take(packet, arrival, now); });
    }
    return true;
  }

  void take(std::span<const std::byte> packet, Clock::time_point arrival, Clock::time_point now) {
    if (const std::optional<std::string_view> text = DescriptionPacket::text_in(packet))
      return check_description(*text, now);
    if (misfit_until_ && now > *misfit_until_) misfit_until_.reset();
    if (!misfit_until_) return order_.take_unchecked(packet, endings_.by_packet, arrival, now);
    if (packet.size() == layout_.header_bytes() && endings_.by_packet) {
      misfit_has_ended_ = true;
    } else {
      writer_.incident("malformed_packets", "");
    }
  }

  // A misfit's verdict lapses unless it is renewed, since the next sender may not describe its frames.
  void check_description(std::string_view text, Clock::time_point now) {
    try {
      WireHeader::parse(text, /*frames=*/0, stream_);
      misfit_until_.reset();
    } catch (const InputError& error) {
      if (!misfit_until_) {
        writer_.incident({"malformed_packets", fmt::format("skipping a sender's packets: {}", error.what()), 1,
                          /*warns_each_time=*/!std::exchange(warned_of_misfit_, true)});
      }
      misfit_until_ = now + (3 * DescriptionPacket::kPeriod);
    }
  }

  void count_drops() {
    const u64 drops = socket_.take_drops();
    if (drops == 0) return;
    writer_.incident("kernel_drops",
                     fmt::format("the kernel dropped packets, most likely because its buffer of {} was full: raise "
                                 "'buffer' and net.core.rmem_max. Any more are only counted",
                                 format_bytes(socket_.buffer_bytes())),
                     drops);
  }

  UdpReceiver& socket_;
  const StreamInfo& stream_;
  const PacketLayout& layout_;
  const Endings& endings_;
  BlockWriter& writer_;
  FrameAssembler frames_;
  PacketOrder order_;
  ArrivalBound arrivals_;  // of batches
  std::optional<Clock::time_point> heard_at_;
  std::optional<Clock::time_point> misfit_until_;  // set while the sender describes other frames than the stream's
  bool misfit_has_ended_ = false;
  bool warned_of_misfit_ = false;
  bool joining_ = false;  // packets that the kernel joins have headers among their samples
};

class UdpSource final : public Source {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("bind", bind_, "The address to listen on, as in `udp://127.0.0.1:5554`.").required();
    frame_keys_.declare(parameters);
    parameters.add("header", header_, "Its layout. By default it is a big-endian sequence number of 8 bytes.");
    parameters.add("payload", payload_, "The most bytes of samples in a packet. A larger frame takes several.")
        .between(1, PacketLayout::kLargestPacket - 1);
    parameters.add("reorder", limits_.packets, "The packets that may overtake one before it is given up as lost.")
        .between(0, 4096);
    parameters.add("reorder_timeout", limits_.time, "The longest that they wait for it.");
    parameters.add("unwrapped", limits_.is_unwrapped,
                   "For a counter of packets that wraps within a frame: says that it has not yet wrapped when the "
                   "source joins a running stream.");
    parameters.add("buffer", buffer_, "The bytes of receive buffer to ask the kernel for.").between(1, 1e9);
    parameters.add("end_packet", endings_.by_packet, "Whether a header with no samples ends the stream.");
    parameters.add("idle_timeout", endings_.by_silence,
                   "Ends a stream that has begun, after this long with no packet.");
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    origin_ = check.origin("bind");
    if (!check.faulty("bind")) check.attempt("bind", [&] { address_ = UdpAddress::parse(bind_); });
    if (check.given("buffer") && !check.faulty("buffer")) check_buffer(check);
    const std::optional<StreamInfo> stream = frame_keys_.describe(check);
    if (!stream) return std::nullopt;
    stream_ = *stream;
    if (!check.faulty("header") && !check.faulty("payload") &&
        check.attempt("header", [&] { layout_.emplace(header_, stream->frame_bytes(), payload_); })) {
      check_counter(check);
    }
    return SourceInfo{.stream = *stream, .format = "udp", .live = true, .on_overload = OnOverload::drop_newest};
  }

  void open(Device& /*consumer*/) override {
    try {
      socket_ = std::make_unique<UdpReceiver>(address_, buffer_);
    } catch (const InputError& error) {
      throw InputError(origin_, error.what());
    }
  }

  void produce(BlockWriter& writer) override {
    Reception(*socket_, stream_, *layout_, limits_, endings_, writer).run();
  }

 private:
  void check_buffer(Checker& check) const {
    const u64 granted = UdpReceiver::buffer_granted_for(buffer_);
    if (granted >= buffer_) return;
    check.warn("buffer", fmt::format("the system grants {} of the {} asked for: raise net.core.rmem_max",
                                     format_bytes(granted), format_bytes(buffer_)));
  }

  void check_counter(Checker& check) {
    const u64 most = PacketOrder::most_packets(*layout_);
    if (most < 2) {
      return check.refuse("header", fmt::format("a sequence number of {} bytes wraps too soon for packets of {} frames",
                                                header_.width, layout_->frames_per_packet()));
    }
    if (limits_.packets >= most && check.given("reorder"))
      check.refuse("reorder", fmt::format("the sequence number wraps too soon for more than {}", most - 1));
    limits_.packets = std::min(limits_.packets, most - 1);
    if (layout_->wraps_within_frame() && !limits_.is_unwrapped) {
      check.warn("header", fmt::format("a frame takes {} packets, so the sequence number wraps within a frame: the "
                                       "source must hear the stream from its start",
                                       layout_->parts()));
    }
  }

  std::string bind_;
  FrameKeys frame_keys_;
  PacketHeader header_;
  u64 payload_ = PacketLayout::kUsualPayload;
  PacketOrder::Limits limits_{64, std::chrono::milliseconds(50)};
  u64 buffer_ = UdpReceiver::kUsualBuffer;
  Endings endings_;

  Origin origin_;
  UdpAddress address_;
  StreamInfo stream_;
  std::optional<PacketLayout> layout_;
  std::unique_ptr<UdpReceiver> socket_;
};

const Registration<UdpSource> kRegistration("udp", "Receives raw frames in numbered UDP packets.");

}  // namespace
}  // namespace sluice
