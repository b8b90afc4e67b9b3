#include "files/text_file.hpp"

#include <algorithm>
#include <sluice/pipeline/settings/mistake.hpp>
#include <sluice/pipeline/text/text_file.hpp>

namespace sluice::milkyway {

std::string read_text_file(const std::filesystem::path& path, size_t most_bytes, std::string_view what) {
  std::string text;
  try {
    text = read_text(path, most_bytes, what);
  } catch (const InputError& error) {
    throw InputError({path.string()}, error.what());
  }
  if (text.find('\0') != std::string::npos)
    throw InputError({path.string()}, "it holds a NUL byte: it is not text, or is UTF-16 with no byte-order mark");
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
