// Finds the packets of a VDIF file, which the standard calls data frames.
#pragma once

#include <tuple>

#include "sluice/stages/formats/telescope.hpp"

namespace sluice {

struct VdifHeader {
  std::array<u32, 8> words{};

  VdifHeader(const InputFile& file, u64 offset) {
    std::ignore = file.read_at(offset, std::as_writable_bytes(std::span(words)));
  }

  [[nodiscard]] u64 field(size_t word, u32 lowest, u32 bits) const {
    return (words.at(word) >> lowest) & ((u64{1} << bits) - 1);
  }
  // Recorders write this pattern in place of a packet that never came.
  [[nodiscard]] bool is_fill() const { return words[0] == 0x11223344 && words[1] == words[0]; }
  [[nodiscard]] bool valid() const { return field(0, 31, 1) == 0 && !is_fill(); }
  [[nodiscard]] u64 header_bytes() const { return field(0, 30, 1) == 1 ? 16 : 32; }
  [[nodiscard]] u64 second() const { return field(0, 0, 30); }
  [[nodiscard]] u64 epoch() const { return field(1, 24, 6); }
  [[nodiscard]] i64 epoch_mjd() const {
    return mjd_of_date(2000 + static_cast<int>(epoch() / 2), epoch() % 2 == 0 ? 1 : 7, 1);
  }
  [[nodiscard]] u64 number() const { return field(1, 0, 24); }
  [[nodiscard]] u64 channels() const { return u64{1} << field(2, 24, 5); }
  [[nodiscard]] u64 bytes() const { return 8 * field(2, 0, 24); }
  [[nodiscard]] bool complex() const { return field(3, 31, 1) == 1; }
  [[nodiscard]] u64 bits() const { return field(3, 26, 5) + 1; }
  [[nodiscard]] u64 thread() const { return field(3, 16, 10); }

  [[nodiscard]] bool shaped_like(const VdifHeader& other) const {
    return words[2] == other.words[2] && field(3, 26, 6) == other.field(3, 26, 6) &&
           header_bytes() == other.header_bytes();
  }

  // The field is a bandwidth.
  [[nodiscard]] std::optional<double> sample_hertz() const {
    const u64 extension = header_bytes() == 32 ? field(4, 24, 8) : 0;
    if ((extension != 1 && extension != 3) || field(4, 0, 23) == 0) return std::nullopt;
    return static_cast<double>(field(4, 0, 23)) * (field(4, 23, 1) == 1 ? 1e6 : 1e3) * (complex() ? 1 : 2);
  }
};

struct VdifPacket {
  VdifHeader header;
  u64 offset;
  u64 end;
  bool is_whole;  // it has the file's shape and its full length

  // The header of any other cannot be trusted.
  [[nodiscard]] bool is_usable() const { return is_whole && header.valid(); }
};

// A packet ends where the next header begins, so one that is short or damaged costs only itself.
class VdifPackets {
 public:
  // The file must outlive it.
  explicit VdifPackets(const InputFile& file);

  // The header that the others must be shaped like.
  [[nodiscard]] const VdifHeader& model() const { return model_; }
  // Nothing if the file ends too soon. From an offset within a packet it gives the rest of that.
  [[nodiscard]] std::optional<VdifPacket> at(u64 offset) const;
  // Whether a packet that is not whole begins a run of another shape, as after a change of mode.
  [[nodiscard]] bool changes_shape(const VdifPacket& packet) const;

 private:
  [[nodiscard]] u64 find_end(u64 offset) const;

  const InputFile& file_;
  VdifHeader model_;
};

}  // namespace sluice
