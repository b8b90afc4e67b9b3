#include "sluice/stages/formats/compass_records.hpp"

#include <fmt/format.h>

#include <cstring>
#include <utility>

namespace sluice::compass {

std::optional<OpeningWord> OpeningWord::if_valid(u64 bits) {
  return bits >> 4U == 0xCAE ? std::optional(OpeningWord{static_cast<std::uint16_t>(bits)}) : std::nullopt;
}

std::optional<OpeningWord> OpeningWord::of_file(const InputFile& file) {
  std::uint16_t bits = 0;
  return file.read_at(0, std::as_writable_bytes(std::span(&bits, 1))) == sizeof bits ? if_valid(bits) : std::nullopt;
}

bool Records::copy(u64 offset, std::span<std::byte> into) {
  constexpr u64 kReadAhead = u64{256} << 10U;
  if (into.size() > kReadAhead) return file_.read_at(offset, into) == into.size();
  if (offset < chunk_offset_ || offset + into.size() > chunk_offset_ + chunk_.size()) {
    chunk_.resize(kReadAhead);
    chunk_.resize(file_.read_at(offset, chunk_));
    chunk_offset_ = offset;
    if (chunk_.size() < into.size()) return false;
  }
  std::memcpy(into.data(), chunk_.data() + (offset - chunk_offset_), into.size());
  return true;
}

std::optional<Record> Records::next() {
  constexpr u32 kBoards = 256;
  constexpr u32 kChannels = 128;
  constexpr u32 kMostSamples = u32{1} << 24U;
  Record record;
  u64 at = offset_;
  const auto take = [&](auto& value, bool is_present = true) {
    return !is_present || copy(std::exchange(at, at + sizeof value), std::as_writable_bytes(std::span(&value, 1)));
  };
  std::uint8_t probe = 0;
  if (!take(record.board) || !take(record.channel) || !take(record.picoseconds) ||
      !take(record.energy, word_.has_energy()) || !take(record.calibrated_energy, word_.has_calibrated_energy()) ||
      !take(record.short_energy, word_.has_short_energy()) || !take(record.flags) ||
      !take(probe, word_.has_waveform()) || !take(record.samples, word_.has_waveform()))
    return std::nullopt;
  if (record.board >= kBoards || record.channel >= kChannels || record.samples > kMostSamples) {
    throw InputError(
        fmt::format("record {}, at byte {}, claims board {}, channel {} and {} samples: it is damaged, or not laid out "
                    "as 0x{:X} says",
                    number_, offset_, record.board, record.channel, record.samples, word_.bits));
  }
  record.samples_offset = at;
  at += u64{record.samples} * sizeof(std::uint16_t);
  if (at > file_.size()) return std::nullopt;
  offset_ = at;
  ++number_;
  return record;
}

void Records::copy_samples(const Record& record, std::byte* into) {
  copy(record.samples_offset, {into, record.samples * sizeof(std::uint16_t)});
}

}  // namespace sluice::compass
