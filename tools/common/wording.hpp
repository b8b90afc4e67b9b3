// Counts and tables as text for people to read.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Columns two spaces apart. The first `left_aligned` are set left, the rest right. Control characters become escapes.
std::string format_table(std::vector<std::vector<std::string>> rows, size_t left_aligned);

// As in "1,234".
std::string with_commas(u64 count);
// As in "1,234 frames".
std::string counted(u64 count, std::string_view noun);

}  // namespace sluice
