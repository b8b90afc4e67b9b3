// Writes text as a cell of a CSV file.
#pragma once

#include <string>
#include <string_view>

namespace sluice {

// Quoted where CSV needs it, and such that no spreadsheet takes it for a formula.
std::string as_text_cell(std::string_view text);

}  // namespace sluice
