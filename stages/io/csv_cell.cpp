#include "sluice/stages/io/csv_cell.hpp"

#include <algorithm>
#include <array>

namespace sluice {
namespace {

bool could_be_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\""), text.size()));
  // Spreadsheets in East Asian locales take the signs of full width too.
  return std::ranges::any_of(std::array{"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"},
                             [&](const char* sign) { return text.starts_with(sign); });
}

}  // namespace

// An apostrophe makes a cell text. A spreadsheet that parts cells at semicolons or tabs finds a start after each.
std::string as_text_cell(std::string_view text) {
  std::string cell;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool may_start = at == 0 || std::string_view(";\t\r\n").find(text[at - 1]) != std::string_view::npos;
    if (may_start && could_be_formula(text.substr(at))) cell += '\'';
    cell.append(text[at] == '"' ? 2 : 1, text[at]);
  }
  return text.find_first_of(",;\"\t\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace sluice
