// How frames travel in UDP packets, for the source and the sender alike.
#pragma once

#include <fmt/format.h>

#include <span>

#include "sluice/pipeline/settings/parameters.hpp"

namespace sluice {

enum class ByteOrder : std::uint8_t { big, little };
constexpr auto enum_names(ByteOrder /*tag*/) {
  return std::array<std::string_view, 2>{"big", "little"};
}

enum class Counts : std::uint8_t { packets, frames };
constexpr auto enum_names(Counts /*tag*/) {
  return std::array<std::string_view, 2>{"packets", "frames"};
}

struct PacketHeader {
  u64 bytes = 8;
  u64 offset = 0;
  u64 width = 8;
  ByteOrder order = ByteOrder::big;
  std::optional<Counts> counts;
  std::optional<u64> part_offset;
  u64 part_width = 2;

  void declare(Parameters& parameters) {
    parameters.add("bytes", bytes, "The header's length.").between(1, 1024);
    parameters.add("offset", offset, "Where the sequence number begins.").between(0, 1023);
    parameters.add("width", width, "The sequence number's bytes.").between(1, 8);
    parameters.add("order", order, "The byte order of its numbers.");
    parameters.add("counts", counts, "What the sequence number counts.");
    parameters.add("part_offset", part_offset, "Where a packet's place within its frame begins.").between(0, 1023);
    parameters.add("part_width", part_width, "That number's bytes.").between(1, 4);
  }
};

template <>
struct Reader<PacketHeader> {
  static PacketHeader read(const Value& value) { return read_record<PacketHeader>(value); }
  static std::string type() { return "{bytes, offset, width, order, counts, part_offset, part_width}"; }
  static std::string show(const PacketHeader& /*header*/) { return ""; }
};

// A packet in which a sender describes its frames. It opens with a number that no packet of samples can have.
struct DescriptionPacket {
  static constexpr std::string_view kOpening = "\xff\xff\xff\xff\xff\xff\xff\xff{\"dtype\":";
  static constexpr size_t kTextAt = 8;
  static constexpr std::chrono::seconds kPeriod{1};  // a sender repeats it, for a source that starts late

  // `members` begin with `dtype`: see WireHeader::describe().
  static std::string of(std::string_view members) {
    return fmt::format("{}{{{}}}", kOpening.substr(0, kTextAt), members);
  }
  // Nothing if it is another kind of packet.
  static std::optional<std::string_view> text_in(std::span<const std::byte> packet) {
    const std::string_view text(reinterpret_cast<const char*>(packet.data()), packet.size());
    return text.starts_with(kOpening) ? std::optional(text.substr(kTextAt)) : std::nullopt;
  }
  // Whether any receiver of such headers skips it, as numbered past 2^62.
  static bool suits(const PacketHeader& header) { return header.bytes == kTextAt && header.width == kTextAt; }
};

// A packet holds whole frames, or one part of a frame. Its *number* counts packets, except where the header counts
// frames and packets hold whole ones: then it is that of its first frame.
class PacketLayout {
 public:
  static constexpr u64 kUsualPayload = 1400;    // fits Ethernet's 1500 bytes
  static constexpr u64 kLargestPacket = 65507;  // that IPv4 can carry

  // Throws an InputError.
  PacketLayout(const PacketHeader& header, u64 frame_bytes, u64 payload)
      : header_(header),
        frame_bytes_(frame_bytes),
        parts_(ceil_div(frame_bytes, payload)),
        payload_(parts_ == 1 ? payload - (payload % frame_bytes) : payload),
        counts_frames_(header.counts ? header.counts == Counts::frames : parts_ == 1 || header.part_offset) {
    check();
  }

  [[nodiscard]] u64 header_bytes() const { return header_.bytes; }
  [[nodiscard]] u64 frame_bytes() const { return frame_bytes_; }
  [[nodiscard]] u64 payload() const { return payload_; }
  // The packets of one frame.
  [[nodiscard]] u64 parts() const { return parts_; }
  [[nodiscard]] u64 frames_per_packet() const { return std::max<u64>(payload_ / frame_bytes_, 1); }
  [[nodiscard]] bool counts_frames() const { return counts_frames_; }

  // Numbers wrap here. It is 0 for a counter too long ever to wrap.
  [[nodiscard]] u64 period() const {
    const u64 period = header_.width == 8 ? 0 : saturating_mul(u64{1} << (8 * header_.width), numbered_parts());
    return period > kLastNumber ? 0 : period;
  }
  // Then a packet's number shows its place in its frame only to one who knows how often the counter has wrapped.
  [[nodiscard]] bool wraps_within_frame() const {
    constexpr u64 kWidestThatWraps = 4;
    return header_.width <= kWidestThatWraps && period() % parts_ != 0;
  }
  // How far a packet with so many bytes of samples moves the numbering on.
  [[nodiscard]] u64 span_of(u64 bytes) const {
    return numbers_frames() ? bytes / frame_bytes_ : std::min<u64>(bytes, 1);
  }
  [[nodiscard]] u64 full_span() const { return span_of(payload_); }

  [[nodiscard]] u64 frame_of(u64 number) const {
    return numbers_frames() ? number : number / parts_ * frames_per_packet();
  }
  // The number of the packet in which this frame begins.
  [[nodiscard]] u64 number_of(u64 frame) const {
    return numbers_frames() ? frame : frame / frames_per_packet() * parts_;
  }
  // The bytes of samples in a full packet of this number.
  [[nodiscard]] u64 bytes_of(u64 number) const {
    return parts_ > 1 && number % parts_ == parts_ - 1 ? frame_bytes_ - ((parts_ - 1) * payload_) : payload_;
  }

  // Reads the counter, which may have wrapped. Gives nothing if no packet can have such a header.
  [[nodiscard]] std::optional<u64> read_number(const std::byte* header) const {
    const u64 sequence = read({header + header_.offset, header_.width});
    const u64 part = header_.part_offset ? read({header + *header_.part_offset, header_.part_width}) : 0;
    const u64 number = saturating_add(saturating_mul(sequence, numbered_parts()), part);
    if (part >= parts_ || saturating_mul(number, numbers_frames() ? 1 : frames_per_packet()) > kLastNumber)
      return std::nullopt;
    return number;
  }
  void write_number(u64 number, std::byte* header) const {
    write(number / numbered_parts(), {header + header_.offset, header_.width});
    if (header_.part_offset) write(number % parts_, {header + *header_.part_offset, header_.part_width});
  }

 private:
  static constexpr u64 kLastNumber = u64{1} << 62U;

  [[nodiscard]] bool numbers_frames() const { return counts_frames_ && parts_ == 1; }
  [[nodiscard]] u64 numbered_parts() const { return counts_frames_ ? parts_ : 1; }

  [[nodiscard]] u64 shift_of(size_t index, size_t width) const {
    return 8 * (header_.order == ByteOrder::little ? index : width - 1 - index);
  }
  [[nodiscard]] u64 read(std::span<const std::byte> field) const {
    u64 value = 0;
    for (size_t index = 0; index < field.size(); ++index)
      value |= static_cast<u64>(field[index]) << shift_of(index, field.size());
    return value;
  }
  void write(u64 value, std::span<std::byte> field) const {
    for (size_t index = 0; index < field.size(); ++index)
      field[index] = static_cast<std::byte>(value >> shift_of(index, field.size()));
  }

  void check_field(std::string_view name, u64 offset, u64 width) const {
    if (offset + width <= header_.bytes) return;
    throw InputError(fmt::format("the {} number, {} bytes at offset {}, does not fit a header of {} bytes", name, width,
                                 offset, header_.bytes));
  }

  void check() const {
    check_field("sequence", header_.offset, header_.width);
    if (header_.bytes + payload_ > kLargestPacket) {
      throw InputError(fmt::format("a header of {} bytes and a payload of {} exceed the {} of a UDP packet",
                                   header_.bytes, payload_, kLargestPacket));
    }
    if (!header_.part_offset) {
      if (!counts_frames_ || parts_ == 1) return;
      throw InputError(fmt::format(
          "a frame takes {} packets, so a header that counts frames needs 'part_offset' to tell them apart", parts_));
    }
    const u64 offset = *header_.part_offset;
    check_field("part", offset, header_.part_width);
    if (!counts_frames_) throw InputError("'part_offset' is for a header that counts frames");
    if (offset < header_.offset + header_.width && header_.offset < offset + header_.part_width)
      throw InputError("the part number overlaps the sequence number");
    if ((parts_ - 1) >> (8 * header_.part_width) != 0)
      throw InputError(fmt::format("a frame takes {} packets, more than 'part_width' can count", parts_));
  }

  PacketHeader header_;
  u64 frame_bytes_;
  u64 parts_;
  u64 payload_;
  bool counts_frames_;
};

}  // namespace sluice
