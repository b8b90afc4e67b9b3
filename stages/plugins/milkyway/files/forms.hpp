// The two forms of a parameter file. Both give the table form's names, with the lines that they came from, or throw an
// InputError.
#pragma once

#include <sluice/pipeline/settings/value.hpp>
#include <span>

namespace sluice::milkyway {

// Lua's assignments of numbers, strings and tables. No code is run.
Value parse_table_form(std::string_view text, const std::string& file);

// Lines of `key: value, value`.
Value parse_line_form(std::span<const std::string> text, const std::string& file);

}  // namespace sluice::milkyway
