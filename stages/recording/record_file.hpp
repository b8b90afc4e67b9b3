// Finds and checks the records in a recording's file.
#pragma once

#include <functional>

#include "sluice/stages/recording/description.hpp"
#include "sluice/stages/recording/layout.hpp"

namespace sluice::recording {

struct Record : Header {
  u64 offset = 0;

  [[nodiscard]] u64 next_offset() const { return offset + record_bytes(); }
};

// A recording's records, by their place in the file. It needs no index, so a cut or damaged file is as good as any.
class RecordFile {
 public:
  // Throws an InputError if it is no recording, or has no description left.
  explicit RecordFile(std::unique_ptr<InputFile> file);

  [[nodiscard]] const Description& description() const { return description_; }
  [[nodiscard]] u64 size() const { return file_->size(); }

  // Lookups give only records that lie whole in the file and have a sound header.
  [[nodiscard]] std::optional<Record> at(u64 offset) const;
  [[nodiscard]] std::optional<Record> first_from(u64 offset, u64 before = kUnbounded) const;
  [[nodiscard]] Record last() const;
  // Where to read from for the first record that `is_reached`, which holds for all later ones too.
  [[nodiscard]] u64 find(const std::function<bool(const Record&)>& is_reached) const;

  // Those that it records, or null if there are none. One that is damaged leaves its frames with no date or place.
  [[nodiscard]] std::shared_ptr<Observations> observations() const;

  // Nothing, or false, if the payload is damaged.
  [[nodiscard]] std::optional<std::string> checked_text(const Record& record) const;
  [[nodiscard]] bool read_frames(const Record& record, std::byte* samples, FrameLabel* labels) const;

 private:
  [[nodiscard]] bool is_possible(const Header& header) const;

  std::unique_ptr<InputFile> file_;
  Description description_;
};

}  // namespace sluice::recording
