// The records of CAEN CoMPASS's binary files, from version 2 on.
#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice::compass {

// The low bits of a run's first two bytes announce what its records hold.
struct OpeningWord {
  std::uint16_t bits = 0;

  static std::optional<OpeningWord> if_valid(u64 bits);
  static std::optional<OpeningWord> of_file(const InputFile& file);

  [[nodiscard]] bool has_energy() const { return (bits & 1U) != 0; }
  [[nodiscard]] bool has_calibrated_energy() const { return (bits & 2U) != 0; }
  [[nodiscard]] bool has_short_energy() const { return (bits & 4U) != 0; }
  [[nodiscard]] bool has_waveform() const { return (bits & 8U) != 0; }
};

struct Record {
  std::uint16_t board = 0;
  std::uint16_t channel = 0;
  u64 picoseconds = 0;
  std::uint16_t energy = 0;
  double calibrated_energy = 0;
  std::uint16_t short_energy = 0;
  u32 flags = 0;
  u32 samples = 0;
  u64 samples_offset = 0;  // in the file

  // The board reports such things as its clock's roll-over in records of no pulse.
  [[nodiscard]] bool is_fake() const { return (flags & 0x8U) != 0; }
  // Dead time, a full memory or lost triggers.
  [[nodiscard]] bool follows_loss() const { return (flags & 0x71U) != 0; }
};

class Records {
 public:
  // The file must outlive this.
  Records(const InputFile& file, OpeningWord word, u64 first_byte) : file_(file), word_(word), offset_(first_byte) {}

  // Nothing at the end, or at a record that is cut off. One that cannot be a record is an InputError.
  std::optional<Record> next();
  void copy_samples(const Record& record, std::byte* into);
  [[nodiscard]] u64 bytes_left() const { return file_.size() - offset_; }

 private:
  // Returns false if the file ends first.
  bool copy(u64 offset, std::span<std::byte> into);

  const InputFile& file_;
  OpeningWord word_;
  u64 offset_;
  u64 number_ = 0;
  std::vector<std::byte> chunk_;
  u64 chunk_offset_ = 0;
};

}  // namespace sluice::compass
