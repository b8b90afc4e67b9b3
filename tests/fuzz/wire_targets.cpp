// What comes over a network, and the addresses and keys that lead there. None of it meets a socket here.
#include "sluice/pipeline/ring.hpp"
#include "sluice/stages/io/endpoint.hpp"
#include "sluice/stages/io/udp_socket.hpp"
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

// The parts are the choices of settings, and the packets, each after a byte with its length and the time that passes.
void receive_packets(std::string_view input) {
  constexpr u64 kBlockFrames = 5;
  const std::vector<std::string_view> parts = parts_of(input, 2);
  Choices choose(parts[0]);
  const PacketLayout layout = chosen_layout(choose);
  const u64 most_held = PacketOrder::most_packets(layout);
  if (most_held < 2) throw InputError("the source refuses such a layout");
  const PacketOrder::Limits limits{std::min(choose.below(20), most_held - 1), Duration(3)};
  const bool has_end_packets = !choose.flag();

  static const std::shared_ptr<Device> cpu = open_cpu();
  Ring ring(*cpu, 4, kBlockFrames * layout.frame_bytes());
  Control control([](const std::string& /*warning*/) {});
  SourceCounts counts;
  BlockWriter writer(ring,
                     {.frame_bytes = layout.frame_bytes(),
                      .block_frames = kBlockFrames,
                      .linger = Duration::max(),
                      .on_overload = OnOverload::drop_newest},
                     control, counts);
  FrameAssembler frames(layout, writer);
  PacketOrder order(layout, limits, frames, writer);
  Position taken_end{};
  const auto take_blocks = [&] {
    while (Block* block = ring.take()) {
      require(Position{block->restarts, block->first} >= taken_end, "frames leave in order");
      taken_end = {block->restarts, block->first + block->frames};
      ring.release(*block);
    }
  };

  Clock::time_point now;
  for (std::span rest = std::as_bytes(std::span(parts[1])); !rest.empty() && !order.ended();) {
    const auto lead = static_cast<u64>(rest[0]);
    const u64 bytes = std::min(lead % 32, rest.size() - 1);
    // A copy, so that the sanitizer sees a read past it.
    const std::vector packet(rest.data() + 1, rest.data() + 1 + bytes);
    rest = rest.subspan(1 + bytes);
    order.take_unchecked(packet, has_end_packets, now, now);
    if (lead >= 128) order.expire(now += Duration(lead / 32 % 4));
    take_blocks();
  }
  order.finish();
  writer.commit();
  take_blocks();
  require(counts.offered.get() * layout.frame_bytes() <= parts[1].size(), "no frame is made up");
  if (counts.offered.get() == 0) throw InputError("no frame came of it");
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
  all["address"] = {read_address};
  all["key_files"] = {read_keys};
  all["control_request"] = {read_control_request};
  all["control_reply"] = {read_control_reply};
  all["listen"] = {tally_messages};
});

}  // namespace
}  // namespace sluice::fuzz
