#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct z_stream_s;

namespace sluice {

// Fills the start of its argument with at least one byte, or with none at the end. Failures are InputErrors.
using ReadBytes = std::function<size_t(std::span<char>)>;

inline constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";

// Unpacks gzip data of any number of members. Data that does not begin as gzip does passes through as it is.
class Gunzip {
 public:
  explicit Gunzip(ReadBytes read);
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip();

  // As ReadBytes. Data that is damaged or cut off is an InputError, once all before the fault has been given.
  size_t read(std::span<char> into);
  // Whether read() would return without calling for more input.
  [[nodiscard]] bool is_ready() const { return !unpacked_.empty() || has_ended_ || !fault_.empty(); }
  // Works towards that, with one call for input at most, and none unless needs_input().
  void advance();
  [[nodiscard]] bool needs_input() const { return packed_.empty() && !may_hold_more_; }
  [[nodiscard]] bool passes_through() const { return is_plain_; }

 private:
  void tell_kind();
  void inflate_some();

  ReadBytes read_;
  std::unique_ptr<z_stream_s> stream_;  // once the data is known to be gzip
  std::string input_;
  std::string output_;
  std::string_view packed_;  // what is left of those two
  std::string_view unpacked_;
  std::string fault_;
  bool is_plain_ = false;
  bool is_in_member_ = true;
  bool may_hold_more_ = false;  // zlib had more to give than there was room for
  bool has_ended_ = false;
};

}  // namespace sluice
