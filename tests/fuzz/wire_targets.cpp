// What comes over a network, and the addresses and keys that lead there. None of it meets a socket here.
#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/pointing.hpp"
#include "sluice/pipeline/ring.hpp"
#include "sluice/stages/io/endpoint.hpp"
#include "sluice/stages/io/udp_socket.hpp"
#include "sluice/stages/sources/dada/buffer_feed.hpp"
#include "sluice/stages/sources/hits/hit_reception.hpp"
#include "sluice/stages/sources/packet_order.hpp"
#include "sluice/stages/sources/wire_header.hpp"
#include "sluice/tools/control/control_protocol.hpp"
#include "sluice/tools/listen/sequence_tally.hpp"
#include "sluice/tools/monitor/http_server.hpp"
#include "tests/fuzz/target.hpp"

namespace sluice::fuzz {
namespace {

// The parts are the header, and a byte for each frame.
void read_wire_header(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  const size_t labels =
      WireHeader::parse(parts[0], parts[1].size(), StreamInfo::of_shape(SampleType::uint8, {})).labels.size();
  require(labels == 0 || labels == parts[1].size(), "each frame has a label, or none has");
}

PacketLayout chosen_layout(Choices& choose) {
  PacketHeader header{.width = 8 - choose.below(8), .order = static_cast<ByteOrder>(choose.below(2))};
  header.bytes = header.width;
  if (choose.flag()) header.counts = static_cast<Counts>(choose.below(2));
  if (choose.flag()) {
    header.part_offset = header.bytes;
    header.part_width = 1 + choose.below(4);
    header.bytes += header.part_width;
  }
  const u64 frame_bytes = 1 + choose.below(16);
  return {header, frame_bytes, 1 + choose.below(16)};
}

// Stands in for the executor.
struct BlockTaker {
  static constexpr u64 kBlockFrames = 5;

  explicit BlockTaker(u64 frame_bytes)
      : ring(*cpu, 4, kBlockFrames * frame_bytes),
        writer(ring,
               {.frame_bytes = frame_bytes,
                .block_frames = kBlockFrames,
                .linger = Duration::max(),
                .on_overload = OnOverload::drop_newest},
               control, counts) {}

  void take() {
    while (Block* block = ring.take()) {
      require(Position{block->restarts, block->first} >= taken_end, "frames leave in order");
      taken_end = {block->restarts, block->first + block->frames};
      ring.release(*block);
    }
  }

  void finish(u64 input_bytes) {
    writer.commit();
    take();
    require(counts.offered.get() * writer.limits().frame_bytes <= input_bytes, "no frame is made up");
    if (counts.offered.get() == 0) throw InputError("no frame came of it");
  }

  static inline const std::shared_ptr<Device> cpu = open_cpu();
  Ring ring;
  Control control{[](const std::string& /*warning*/) {}};
  SourceCounts counts;
  BlockWriter writer;
  Position taken_end{};
};

// The parts are the choices of settings, and the packets, each after a byte with its length and the time that passes.
void receive_packets(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  Choices choose(parts[0]);
  const PacketLayout layout = chosen_layout(choose);
  const u64 most_held = PacketOrder::most_packets(layout);
  if (most_held < 2) throw InputError("the source refuses such a layout");
  const PacketOrder::Limits limits{std::min(choose.below(20), most_held - 1), Duration(3)};
  const bool has_end_packets = !choose.flag();

  BlockTaker blocks(layout.frame_bytes());
  FrameAssembler frames(layout, blocks.writer);
  PacketOrder order(layout, limits, frames, blocks.writer);

  Clock::time_point now;
  for (std::span rest = std::as_bytes(std::span(parts[1])); !rest.empty() && !order.ended();) {
    const auto lead = static_cast<u64>(rest[0]);
    const u64 bytes = std::min(lead % 32, rest.size() - 1);
    // A copy, so that the sanitizer sees a read past it.
    const std::vector packet(rest.data() + 1, rest.data() + 1 + bytes);
    rest = rest.subspan(1 + bytes);
    order.take_unchecked(packet, has_end_packets, now, now);
    if (lead >= 128) order.expire(now += Duration(lead / 32 % 4));
    blocks.take();
  }
  order.finish();
  blocks.finish(parts[1].size());
}

// Each part is a message: its header, and then its rows.
void receive_hits(std::string_view input) {
  Findings findings;
  Typed typed{
      parse_yaml("{row: {t: uint16, channel: uint8}, hits: {time: t, channel: channel}, shape: [16], wrap: 65536, "
                 "disorder: 50, senders: 2}",
                 {}, findings.mistakes)};
  HitWire wire;
  declared_by(wire).read(typed.map, findings.mistakes);
  Checker check(typed, findings);
  require(wire.plan("udp", check).has_value(), "the keys are right");

  BlockTaker blocks(1);
  HitReception reception(wire, "packet", blocks.writer);
  for (const std::string_view part : parts_of(input)) {
    const std::vector<char> copy(part.begin(), part.end());  // so that the sanitizer sees a read past it
    const std::span message = std::as_bytes(std::span(copy));
    const size_t header = std::min(message.size(), sizeof(HitHeader));
    reception.take(message.first(header), message.subspan(header), {});
    blocks.take();
  }
  reception.finish();
  blocks.finish(kUnbounded);
}

// The parts are a header, the choices of the first byte and of each buffer's length, and the data.
void read_dada_ring(std::string_view input) {
  constexpr u64 kLargestFrame = u64{1} << 16U;
  const std::vector<std::string_view> parts = parts_of(input, 3);
  const DadaLayout layout(parse_dada_lines(parts[0]), {});
  if (layout.stream.frame_bytes() > kLargestFrame) throw InputError("its frames are too large to try here");
  Choices choose(parts[1]);
  BlockTaker blocks(layout.stream.frame_bytes());
  BufferFeed feed(layout, blocks.writer, lone_thread(), /*may_lend=*/false);
  feed.begin_at(choose.below(256));
  for (std::span rest = std::as_bytes(std::span(parts[2])); !rest.empty(); blocks.take()) {
    // A copy, so that the sanitizer sees a read past it.
    const std::vector buffer(rest.data(), rest.data() + std::min(256 - choose.below(256), rest.size()));
    rest = rest.subspan(buffer.size());
    feed.send(buffer, {});
  }
  blocks.finish(parts[2].size());
}

// The parts are a right ascension, a declination and the beams' positions, as a header or a pipeline has them.
void read_pointing(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 3);
  std::map<std::string, std::string> metadata{
      {"ra", std::string(parts[0])}, {"dec", std::string(parts[1])}, {"beam_positions", std::string(parts[2])}};
  Value typed{.kind = Value::Kind::map};
  for (const char* key : {"ra", "dec"}) typed.items.push_back(Value::of_text(key, metadata[key], {}));
  Pointing::in_metadata(metadata).write_to(metadata);
  Reader<Pointing>::read(typed).write_to(metadata);
  require(Pointing::in_metadata(metadata).position_of({}).has_value(), "a position reads back");
}

void read_address(std::string_view input) {
  const std::string text(input);
  const auto zeromq = [&] {
    check_address(text);
    binds_locally(text);
  };
  try_each({zeromq, [&] { std::ignore = UdpAddress::parse(text).describe(); },
            [&] { std::ignore = parse_http_address(text).describe(); }});
}

// The parts are a secret key file and a public one.
void read_keys(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  const KeyFiles files{.own = scratch_file("own.key_secret", parts[0]), .server = scratch_file("server.key", parts[1])};
  std::filesystem::permissions(files.own, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  Typed typed;
  Findings findings;
  Checker check(typed, findings);
  std::ignore = files.load(/*binds=*/false, {"key", "server_key", "clients"}, check);
  findings.mistakes.throw_if_any();
}

void read_control_request(std::string_view input) {
  const std::string again = ControlRequest::parse(input).to_json();
  require(ControlRequest::parse(again).to_json() == again, "a request reads back as it was written");
}

void read_control_reply(std::string_view input) {
  try {
    result_of(input);
  } catch (const std::runtime_error& error) {  // a reply that makes no sense is no mistake of the user's
    throw InputError(std::string("the command fails: ") + error.what());
  }
}

// The parts are messages: of candidates and of status, in turns.
void tally_messages(std::string_view input) {
  SequenceTally tally;
  for (bool is_status = false; const std::string_view part : parts_of(input))
    std::exchange(is_status, !is_status) ? void(tally.take_status(part)) : tally.take_candidates("hit", part);
  if (tally.received() == 0) throw InputError("no candidate came of it");
}

const TargetRegistration kRegistration([](std::map<std::string, Target>& all) {
  all["zmq_header"] = {read_wire_header};
  all["udp_packets"] = {receive_packets};
  all["hit_messages"] = {receive_hits};
  all["dada_ring"] = {read_dada_ring};
  all["pointing"] = {read_pointing};
  all["address"] = {read_address};
  all["key_files"] = {read_keys};
  all["control_request"] = {read_control_request};
  all["control_reply"] = {read_control_reply};
  all["listen"] = {tally_messages};
});

}  // namespace
}  // namespace sluice::fuzz
