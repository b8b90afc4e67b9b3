// The words on a line of a star file, or of a parameter file in the line form.
#pragma once

#include <string_view>
#include <vector>

namespace sluice::milkyway {

// A comment runs from `#` to the end of the line.
std::string_view without_comment(std::string_view line);

// Words are set apart by blanks, commas or semicolons.
void split_words(std::string_view line, std::vector<std::string_view>& words);

}  // namespace sluice::milkyway
