// Text from files, made safe to show: a terminal would obey its control characters.
#pragma once

#include <string>
#include <string_view>

namespace sluice {

// Writes each control character as an escape such as \x1b. Line feeds and tabs stay.
std::string printable(std::string_view text);

// As printable(), but line breaks and tabs become escapes too, for a table's cell or a comment.
std::string printable_line(std::string_view text);

}  // namespace sluice
