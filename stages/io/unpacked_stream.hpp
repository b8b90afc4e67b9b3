// Unpacks gzipped samples as they arrive. zlib's gzread() cannot serve here: it waits for a full buffer, which would
// hold up a live pipe, and it takes anything else after the gzip data for the end.
#pragma once

#include "sluice/stages/io/input_file.hpp"

struct z_stream_s;

namespace sluice {

inline constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";

// A stream's bytes, unpacked if they are gzip of any number of members. It reads nothing until it is asked to.
class UnpackedStream final : public ByteStream {
 public:
  explicit UnpackedStream(std::unique_ptr<ByteStream> bytes);
  ~UnpackedStream() override;

  // Data that is damaged or cut off is an InputError, once all before the fault has been given.
  size_t read_some(std::span<std::byte> into) override;
  bool wait(Duration timeout) override;
  [[nodiscard]] std::optional<u64> remaining() const override { return std::nullopt; }

  // Waits for the first bytes.
  bool is_gzip();

 private:
  // Whether read_some() would return without more input.
  [[nodiscard]] bool is_ready() const { return !unpacked_.empty() || has_ended_ || !fault_.empty(); }
  [[nodiscard]] bool needs_input() const { return packed_.empty() && !may_hold_more_; }
  // Works towards is_ready(). It reads input once if needs_input(), and else not at all.
  void advance();
  void append_input();
  void look_for_magic();
  void inflate_some();

  std::unique_ptr<ByteStream> bytes_;
  std::unique_ptr<z_stream_s> stream_;  // once the data is known to be gzip
  std::string input_;
  std::string output_;
  std::string_view packed_;    // what zlib has yet to take
  std::string_view unpacked_;  // what read_some() has yet to give
  std::string fault_;
  bool is_plain_ = false;
  bool is_in_member_ = true;
  bool may_hold_more_ = false;  // zlib had more to give than there was room for
  bool has_ended_ = false;
};

}  // namespace sluice
