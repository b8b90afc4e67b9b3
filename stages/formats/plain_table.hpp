// The fast path for text tables.
#pragma once

#include "sluice/stages/io/input_file.hpp"

namespace sluice {

// Reads a table that is nothing but rows of numbers. One pass on all cores checks it and keeps its first values. The
// rest of a very large one is parsed again as it is taken.
class PlainTable {
 public:
  struct Layout {
    u64 first_byte = 0;  // of the first row
    char delimiter = ' ';
    size_t width = 0;
    std::span<const size_t> columns;
  };

  // Returns nothing if the file has anything else: a comment, a blank line, a quote, a mistake or a huge integer.
  // The file and the layout's columns must outlive the result.
  static std::optional<PlainTable> read(const InputFile& file, const Layout& layout);

  [[nodiscard]] u64 size() const;

  // The next values, row by row. There must be so many left.
  template <class T>
  void take(std::span<T> into) {
    for (T& value : into) {
      while (taken_ == values_.size()) load_next_piece();
      value = static_cast<T>(values_[taken_++]);
    }
  }

  std::vector<bool> has_reals;  // for each of the layout's columns

 private:
  struct Piece {
    u64 count = 0;
    std::vector<double> values;  // empty if they were not kept
  };

  PlainTable(const InputFile& file, const Layout& layout) : file_(&file), layout_(layout) {}
  void load_next_piece();

  const InputFile* file_;
  Layout layout_;
  std::vector<Piece> pieces_;
  size_t next_piece_ = 0;
  std::vector<double> values_;  // of the piece that is being taken
  size_t taken_ = 0;
};

}  // namespace sluice
