// The one place where bytes become text. It is UTF-8, unless a byte-order mark says UTF-16 or UTF-32.
// Failures are InputErrors that leave naming the file to the caller.
#pragma once

#include <cstdint>
#include <filesystem>

#include "sluice/pipeline/text/gzip.hpp"

namespace sluice {

// As UTF-8, with no byte-order mark.
std::string decode_text(std::string_view bytes);
// The same for telling a format from a file's first bytes: it stops where they cease to be text.
std::string decode_start(std::string_view bytes);

// A whole file or pipe, gzipped or not, decoded. `what` is for the message if it holds over `most_bytes`.
std::string read_text(const std::filesystem::path& path, size_t most_bytes, std::string_view what);

// Decoded lines, whichever of LF, CR LF and CR ends them.
class TextLines {
 public:
  TextLines(ReadBytes read, size_t longest_line);
  // Of a file or pipe, gzipped or not.
  TextLines(const std::filesystem::path& path, size_t longest_line);
  TextLines(const TextLines&) = delete;
  TextLines& operator=(const TextLines&) = delete;
  ~TextLines();

  // Returns false at the end. The line lasts until the next call.
  bool next(std::string_view& line);

  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] bool is_unfinished() const { return is_unfinished_; }
  // Whether the bytes are UTF-8 already, and if so, where among them the line begins.
  [[nodiscard]] bool is_utf8() const { return !decoder_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  class Decoder;

 private:
  void take_more();

  ReadBytes read_;
  size_t longest_line_;
  std::unique_ptr<Decoder> decoder_;
  std::string undecoded_;
  std::string text_;
  size_t at_ = 0;
  std::uint64_t dropped_ = 0;  // from the front of text_
  std::uint64_t offset_ = 0;
  std::uint64_t number_ = 0;
  bool has_begun_ = false;
  bool has_ended_ = false;
  bool is_unfinished_ = false;
};

}  // namespace sluice
