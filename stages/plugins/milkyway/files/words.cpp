#include "files/words.hpp"

#include <algorithm>

namespace sluice::milkyway {

std::string_view without_comment(std::string_view line) {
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
