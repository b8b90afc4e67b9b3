#include "sluice/stages/formats/vdif/packets.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

// The offset of the first header that the next one agrees with, since the very first may be damaged. Else 0.
u64 find_first_sound_packet(const InputFile& file) {
  constexpr u64 kMostDamagedBytes = u64{1} << 17U;  // two of the longest packets that UDP can carry
  constexpr u64 kAlignment = 8;
  const auto is_sound = [&](u64 offset) {
    const VdifHeader header(file, offset);
    if (!header.valid() || header.bytes() <= header.header_bytes()) return false;
    const VdifHeader next(file, offset + header.bytes());
    return next.shaped_like(header) && next.epoch() == header.epoch() && next.words != header.words &&
           next.field(3, 0, 16) == header.field(3, 0, 16) && next.second() - header.second() <= 1;
  };
  for (u64 offset = 0; offset < std::min(file.size(), kMostDamagedBytes); offset += kAlignment) {
    if (is_sound(offset)) return offset;
  }
  return 0;
}

}  // namespace

VdifPackets::VdifPackets(const InputFile& file) : file_(file), model_(file, 0) {
  u64 offset = find_first_sound_packet(file);
  model_ = {file, offset};
  const u64 bytes = model_.bytes();
  if (model_.is_fill() || bytes <= model_.header_bytes() || bytes > file.size())
    throw InputError(fmt::format("it does not begin with a whole VDIF frame: the first header claims {} bytes", bytes));
  while (!model_.valid() || model_.bytes() != bytes || bytes <= model_.header_bytes()) {
    offset += bytes;
    if (offset + bytes > file.size()) throw InputError("all its VDIF frames are marked invalid");
    model_ = {file, offset};
  }
}

std::optional<VdifPacket> VdifPackets::at(u64 offset) const {
  if (offset + model_.bytes() > file_.size()) return std::nullopt;
  const VdifHeader header(file_, offset);
  const u64 end = find_end(offset);
  return VdifPacket{header, offset, end, header.shaped_like(model_) && end - offset == model_.bytes()};
}

bool VdifPackets::changes_shape(const VdifPacket& packet) const {
  const VdifHeader& header = packet.header;
  if (!header.valid() || header.shaped_like(model_) || header.bytes() <= header.header_bytes()) return false;
  const VdifHeader next(file_, packet.offset + header.bytes());
  return header.epoch() == model_.epoch() && next.shaped_like(header) && next.words != header.words;
}

u64 VdifPackets::find_end(u64 offset) const {
  constexpr u64 kLengthWordAt = 8;
  const u64 full = offset + model_.bytes();
  if (VdifHeader(file_, full).shaped_like(model_)) return full;
  const std::string_view length_word(reinterpret_cast<const char*>(&model_.words[2]), sizeof(u32));
  const std::string rest = file_.text_at(offset + kLengthWordAt, model_.bytes() + length_word.size() - 1);
  for (size_t at = rest.find(length_word, 1); at != std::string::npos; at = rest.find(length_word, at + 1)) {
    const VdifHeader header(file_, offset + at);
    if (header.shaped_like(model_) && header.epoch() == model_.epoch()) return offset + at;
  }
  return full;
}

}  // namespace sluice
