#include "sluice/pipeline/text/text_file.hpp"

#include <fmt/format.h>
#include <unicode/ucnv.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {
namespace {

constexpr size_t kTextChunkBytes = size_t{64} << 10U;

}  // namespace

// Turns bytes into UTF-8 a chunk at a time. A byte-order mark comes through as the character U+FEFF.
class TextDecoder {
 public:
  explicit TextDecoder(std::string_view start) {
    const auto length = static_cast<std::int32_t>(std::min(start.size(), kTextChunkBytes));
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the length goes with it
    encoding_ = ucnv_detectUnicodeSignature(start.data(), length, nullptr, &status_);
    if (encoding_ == nullptr) return;
    from_.adoptInstead(ucnv_open(encoding_, &status_));
    to_.adoptInstead(ucnv_open("UTF-8", &status_));
    ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status_);
  }

  // Appends what it can decode. After a byte that is not valid, that is nothing.
  void decode(std::string_view bytes, bool is_last, std::string& text) {
    if (encoding_ == nullptr) {
      text += bytes;
      return;
    }
    const char* next = bytes.data();
    for (bool is_full = true; is_full;) {
      std::array<char, 4096> piece{};
      char* end = piece.data();
      ucnv_convertEx(to_.getAlias(), from_.getAlias(), &end, piece.data() + piece.size(), &next,
                     bytes.data() + bytes.size(), pivot_.begin(), &pivot_read_, &pivot_written_, pivot_.end(),
                     /*reset=*/0, static_cast<UBool>(is_last), &status_);
      text.append(piece.data(), end);
      is_full = status_ == U_BUFFER_OVERFLOW_ERROR;
      if (is_full) status_ = U_ZERO_ERROR;
    }
  }

  void refuse_if_damaged() const {
    if (status_ > U_ZERO_ERROR)
      throw InputError(fmt::format("it begins as {} text, and is damaged or cut off", encoding_));
  }

  [[nodiscard]] bool is_utf8() const { return encoding_ == nullptr || std::string_view(encoding_) == "UTF-8"; }

 private:
  UErrorCode status_ = U_ZERO_ERROR;
  const char* encoding_;  // null with no mark: the bytes are then the text
  icu::LocalUConverterPointer from_;
  icu::LocalUConverterPointer to_;
  std::array<UChar, 1024> pivot_{};  // ICU converts by way of UTF-16
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
};

namespace {

std::string_view without_mark(std::string_view text) {
  constexpr std::string_view kMark = "\ufeff";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string decoded(std::string_view bytes, bool is_whole) {
  TextDecoder decoder(bytes.empty() ? "" : bytes);  // ICU takes no null pointer
  std::string text;
  decoder.decode(bytes, is_whole, text);
  if (is_whole) decoder.refuse_if_damaged();
  return text.erase(0, text.size() - without_mark(text).size());
}

// zlib gives a file that is not gzipped as it is.
ReadBytes unpacked_bytes_of(const std::filesystem::path& path) {
  const std::shared_ptr<gzFile_s> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw InputError("it cannot be read: " + last_system_error());
  return [file](std::span<char> into) {
    const size_t count = gzfread(into.data(), 1, into.size(), file.get());
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) throw InputError("it cannot be read: " + last_system_error());
    if (status != Z_OK)
      throw InputError(status == Z_BUF_ERROR ? "its gzip data is cut off (truncated)" : "its gzip data is damaged");
    return count;
  };
}

// Returns false at the end.
bool append_chunk(const ReadBytes& read, std::string& bytes) {
  const size_t held = bytes.size();
  bytes.resize(held + kTextChunkBytes);
  bytes.resize(held + read(std::span(bytes).subspan(held)));
  return bytes.size() != held;
}

}  // namespace

ReadBytes bytes_of(std::string_view bytes) {
  return [bytes](std::span<char> into) mutable {
    const size_t count = bytes.copy(into.data(), into.size());
    bytes.remove_prefix(count);
    return count;
  };
}

std::string decode_text(std::string_view bytes) {
  return decoded(bytes, /*is_whole=*/true);
}

std::string decode_start(std::string_view bytes) {
  return decoded(bytes, /*is_whole=*/false);
}

std::string read_text(const std::filesystem::path& path, size_t most_bytes, std::string_view what) {
  const ReadBytes read = unpacked_bytes_of(path);
  std::string bytes;
  while (append_chunk(read, bytes)) {
    if (bytes.size() > most_bytes)
      throw InputError(fmt::format("at over {}, this is too large to be {}", format_bytes(most_bytes), what));
  }
  return decode_text(bytes);
}

TextLines::TextLines(ReadBytes read, size_t longest_line) : read_(std::move(read)), longest_line_(longest_line) {}

TextLines::TextLines(const std::filesystem::path& path, size_t longest_line)
    : TextLines(unpacked_bytes_of(path), longest_line) {}

TextLines::~TextLines() = default;

std::optional<std::uint64_t> TextLines::offset() const {
  return decoder_ && decoder_->is_utf8() ? std::optional(offset_) : std::nullopt;
}

void TextLines::take_more() {
  bytes_.clear();
  has_ended_ = !append_chunk(read_, bytes_);
  if (!decoder_) decoder_ = std::make_unique<TextDecoder>(bytes_);
  decoder_->decode(bytes_, has_ended_, text_);
  decoder_->refuse_if_damaged();
}

bool TextLines::next(std::string_view& line) {
  size_t end = at_;
  for (;;) {
    end += std::strcspn(&text_[end], "\r\n");
    if (end < text_.size() && text_[end] == '\0') {
      throw InputError(
          fmt::format("line {} holds a NUL byte: it is not text, or is UTF-16 with no byte-order mark", number_ + 1));
    }
    if (end - at_ > longest_line_)
      throw InputError(fmt::format("line {} is longer than {}", number_ + 1, format_bytes(longest_line_)));
    // One more byte is needed, to tell CR from CR LF.
    if (end + 1 < text_.size() || has_ended_) break;
    text_.erase(0, at_);
    dropped_ += at_;
    end -= std::exchange(at_, 0);
    take_more();
  }
  if (at_ == text_.size()) return false;
  // Files that were joined have a mark where each began.
  line = without_mark(std::string_view(text_).substr(at_, end - at_));
  offset_ = dropped_ + end - line.size();
  is_unfinished_ = end == text_.size();
  at_ = is_unfinished_ ? end : end + (text_[end] == '\r' && text_[end + 1] == '\n' ? 2 : 1);
  ++number_;
  return true;
}

}  // namespace sluice
