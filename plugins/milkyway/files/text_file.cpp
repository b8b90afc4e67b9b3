#include "files/text_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <sluice/pipeline/settings/mistake.hpp>

namespace sluice::milkyway {
namespace {

std::string read_unzipped(const std::filesystem::path& path) {
  constexpr size_t kLargest = size_t{1} << 30U;
  const auto refuse = [&](const std::string& cause) { throw InputError({path.string()}, cause); };
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) refuse("it cannot be read: " + std::generic_category().message(errno));
  std::string text;
  std::vector<char> piece(size_t{1} << 16U);
  for (int got = 0; (got = gzread(file.get(), piece.data(), static_cast<unsigned>(piece.size()))) > 0;) {
    text.append(piece.data(), got);
    if (std::string_view(piece.data(), got).find('\0') != std::string_view::npos)
      refuse("it is not ASCII or UTF-8 text: it holds a NUL byte");
    if (text.size() > kLargest) refuse("it holds over 1 GiB of text");
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) refuse("it cannot be read: " + std::generic_category().message(errno));
  if (status != Z_OK) refuse("its gzip data is damaged or cut short");
  return text;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  std::string text = read_unzipped(path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  const bool has_line_feeds = text.find('\n') != std::string::npos;
  std::ranges::replace(text, '\r', has_line_feeds ? ' ' : '\n');
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line.substr(0, line.find('#'));
}

void split_words(std::string_view line, std::vector<std::string_view>& words) {
  const auto is_separator = [](char letter) {
    return letter == ' ' || letter == '\t' || letter == ',' || letter == ';';
  };
  words.clear();
  for (const auto* end = line.begin();;) {
    const auto* begin = std::find_if_not(end, line.end(), is_separator);
    if (begin == line.end()) return;
    end = std::find_if(begin, line.end(), is_separator);
    words.emplace_back(begin, end);
  }
}

}  // namespace sluice::milkyway
