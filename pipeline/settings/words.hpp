// Words as people type them: in any letter case, and with stray spaces.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <string_view>

namespace sluice {

constexpr char lower_case(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline std::string lower_case(std::string text) {
  for (char& letter : text) letter = lower_case(letter);
  return text;
}

// Never for units, where case tells milli from mega.
constexpr bool same_word(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other, [](char a, char b) { return lower_case(a) == lower_case(b); });
}

// The item of that name, or else the first whose name differs only in case.
template <class Items, class Name = std::identity>
auto find_word(Items& items, std::string_view word, Name name = {}) {
  const auto exact = std::ranges::find_if(items, [&](std::string_view own) { return own == word; }, name);
  if (exact != std::ranges::end(items)) return exact;
  return std::ranges::find_if(items, [&](std::string_view own) { return same_word(own, word); }, name);
}

// Without spaces and tabs at either end, nor the no-break and thin spaces of word processors.
constexpr std::string_view without_spaces(std::string_view text) {
  constexpr std::array<std::string_view, 5> kSpaces{" ", "\t", "\u00a0", "\u2009", "\u202f"};
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  for (size_t before = 0; text.size() != before && !text.empty();) {
    if (is_visible(text.front()) && is_visible(text.back())) break;
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

// 1_000 as 1000.
inline std::string without_digit_separators(std::string_view text) {
  const auto is_digit = [&](size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '_' || !is_digit(at - 1) || !is_digit(at + 1)) plain += text[at];
  }
  return plain;
}

}  // namespace sluice
