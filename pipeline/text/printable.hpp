// Text from files, made safe to show: a terminal would obey its control characters.
#pragma once

#include <string>
#include <string_view>

namespace sluice {

// Writes each control character as an escape such as \x1b. Those that are `kept` stay.
std::string printable(std::string_view text, std::string_view kept = "\n\t");

// As printable(), but line breaks and tabs become escapes too, for a table's cell or a comment.
inline std::string printable_line(std::string_view text) {
  return printable(text, "");
}

// As printable_line(), and bytes that are not UTF-8 become U+FFFD.
std::string printable_utf8(std::string_view text);

}  // namespace sluice
