#include "sluice/pipeline/text/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {

class TextLines::Decoder {
 public:
  // Nothing for UTF-8.
  static std::unique_ptr<Decoder> for_start(std::string_view bytes) {
    using namespace std::string_view_literals;
    if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv))
      return std::make_unique<Decoder>("UTF-32");
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return std::make_unique<Decoder>("UTF-16");
    return nullptr;
  }

  explicit Decoder(const char* encoding) : encoding_(encoding), converter_(iconv_open("UTF-8", encoding)) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1)
      throw InputError(fmt::format("it is {} text, which this system's iconv lacks; save it as UTF-8", encoding));
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { iconv_close(converter_); }

  // Moves whole characters from the one to the end of the other. Returns false at one that is not valid.
  bool move(std::string& bytes, std::string& text) {
    size_t bytes_left = bytes.size();
    size_t room = 2 * bytes_left;
    text.resize(text.size() + room);
    char* from = bytes.data();
    char* to = text.data() + text.size() - room;
    const bool is_valid = iconv(converter_, &from, &bytes_left, &to, &room) != SIZE_MAX || errno == EINVAL;
    bytes.erase(0, bytes.size() - bytes_left);
    text.resize(text.size() - room);
    return is_valid;
  }

  [[noreturn]] void refuse() const {
    throw InputError(fmt::format("it begins as {} text, and is damaged or cut off", encoding_));
  }

 private:
  const char* encoding_;
  iconv_t converter_;
};

namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr size_t kLongestMark = 4;
constexpr size_t kTextChunkBytes = size_t{256} << 10U;

std::string_view without_mark(std::string_view text) {
  return text.substr(text.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0);
}

std::string decoded(std::string_view bytes, bool is_whole) {
  const auto decoder = TextLines::Decoder::for_start(bytes);
  if (!decoder) return std::string(without_mark(bytes));
  std::string rest(bytes);
  std::string text;
  decoder->move(rest, text);
  if (is_whole && !rest.empty()) decoder->refuse();
  return text;
}

[[noreturn]] void refuse_unreadable() {
  throw InputError("it cannot be read: " + last_system_error());
}

ReadBytes unpacked_bytes_of(const std::filesystem::path& path) {
  const auto file = std::make_shared<Descriptor>(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!*file) refuse_unreadable();
  const auto gunzip = std::make_shared<Gunzip>([file](std::span<char> into) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file->get(), into.data(), into.size()));
    if (count < 0) refuse_unreadable();
    return static_cast<size_t>(count);
  });
  return [gunzip](std::span<char> into) { return gunzip->read(into); };
}

// Returns false at the end.
bool append_chunk(const ReadBytes& read, std::string& bytes) {
  const size_t held = bytes.size();
  bytes.resize(held + kTextChunkBytes);
  bytes.resize(held + read(std::span(bytes).subspan(held)));
  return bytes.size() != held;
}

}  // namespace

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

void TextLines::take_more() {
  has_ended_ = !append_chunk(read_, decoder_ ? undecoded_ : text_);
  if (!std::exchange(has_begun_, true)) {
    while (!has_ended_ && text_.size() < kLongestMark) has_ended_ = !append_chunk(read_, text_);
    decoder_ = Decoder::for_start(text_);
    if (decoder_) undecoded_.swap(text_);
  }
  if (decoder_ && (!decoder_->move(undecoded_, text_) || (has_ended_ && !undecoded_.empty()))) decoder_->refuse();
}

bool TextLines::next(std::string_view& line) {
  size_t end = at_;
  for (;;) {
    while (end < text_.size() && text_[end] != '\n' && text_[end] != '\r' && text_[end] != '\0') ++end;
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
  if (at_ >= text_.size()) return false;
  // Files that were joined have a mark where each began.
  line = without_mark(std::string_view(text_).substr(at_, end - at_));
  offset_ = dropped_ + end - line.size();
  is_unfinished_ = end == text_.size();
  at_ = end + (text_.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  ++number_;
  return true;
}

}  // namespace sluice
