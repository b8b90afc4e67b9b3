// The fast path for text tables.
#pragma once

#include "sluice/stages/io/input_file.hpp"

namespace sluice {

// The quick way through a text table that is nothing but rows of numbers: one pass, on all cores, into memory.
class PlainTable {
 public:
  struct Layout {
    u64 first_byte = 0;  // of the first row
    char delimiter = ' ';
    size_t width = 0;
    std::span<const size_t> columns;
  };

  // Nothing if the file is large, or has anything else: a comment, a blank line, a quote, a mistake or a huge integer.
  static std::optional<PlainTable> read(const InputFile& file, const Layout& layout);

  [[nodiscard]] u64 size() const;

  // The next values, row by row. There must be so many left.
  template <class T>
  void take(std::span<T> into) {
    for (T& value : into) {
      for (; taken_ == pieces_[piece_].size(); taken_ = 0) pieces_[piece_++] = std::vector<double>();
      value = static_cast<T>(pieces_[piece_][taken_++]);
    }
  }

  bool is_integers = true;

 private:
  std::vector<std::vector<double>> pieces_;
  size_t piece_ = 0;
  size_t taken_ = 0;  // of that piece
};

}  // namespace sluice
