// The one place where bytes become text and text becomes lines. Text is UTF-8, unless a byte-order mark names another
// encoding, which ICU then decodes. Failures are InputErrors that leave naming the file to the caller.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace sluice {

// Fills its argument with the next bytes, and returns how many. It falls short only at the end.
using ReadBytes = std::function<size_t(std::span<char>)>;

// The bytes must outlive the result.
ReadBytes bytes_of(std::string_view bytes);

// Returns UTF-8 with no byte-order mark.
std::string decode_text(std::string_view bytes);
// Decodes a file's first bytes as far as they are text, for telling its format.
std::string decode_start(std::string_view bytes);

// Decodes a whole file or pipe, gzipped or not. `what` is for the message if it holds over `most_bytes`.
std::string read_text(const std::filesystem::path& path, size_t most_bytes, std::string_view what);

class TextDecoder;

// Gives decoded lines, whichever of LF, CR LF and CR ends them.
class TextLines {
 public:
  TextLines(ReadBytes read, size_t longest_line);
  // Reads a file or pipe, gzipped or not.
  TextLines(const std::filesystem::path& path, size_t longest_line);
  TextLines(const TextLines&) = delete;
  TextLines& operator=(const TextLines&) = delete;
  ~TextLines();

  // Returns false at the end. The line lasts until the next call.
  bool next(std::string_view& line);

  [[nodiscard]] std::uint64_t number() const { return number_; }
  // Whether the text stops within this line, with no line end.
  [[nodiscard]] bool is_unfinished() const { return is_unfinished_; }
  // Where the line begins among the bytes, if they are UTF-8.
  [[nodiscard]] std::optional<std::uint64_t> offset() const;

 private:
  void take_more();

  ReadBytes read_;
  size_t longest_line_;
  std::unique_ptr<TextDecoder> decoder_;
  std::string bytes_;
  std::string text_;
  size_t at_ = 0;              // in text_, of the next line
  std::uint64_t dropped_ = 0;  // from the front of text_
  std::uint64_t offset_ = 0;
  std::uint64_t number_ = 0;
  bool has_ended_ = false;
  bool is_unfinished_ = false;
};

}  // namespace sluice
