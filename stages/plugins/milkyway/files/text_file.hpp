#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::milkyway {

// As read_text(), but with lines that end in LF, and an InputError that names the file.
std::string read_text_file(const std::filesystem::path& path, size_t most_bytes, std::string_view what);

// Takes the first line off the text. Returns it without any comment from `#` on.
std::string_view take_line(std::string_view& text);

// They are set apart by blanks, commas or semicolons.
void split_words(std::string_view line, std::vector<std::string_view>& words);

}  // namespace sluice::milkyway
