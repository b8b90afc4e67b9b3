// Finds the files that are installed with Sluice.
#pragma once

#include <filesystem>

namespace sluice {

// Where libsluice.so is. What is installed with it is found from there, so that a prefix can be moved.
std::filesystem::path core_folder();

}  // namespace sluice
