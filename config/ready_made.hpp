// The pipelines that ship with Sluice, which go by name.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace sluice {

// A file that exists wins over the ready-made pipeline of that name. With neither, it throws an InputError that has
// the nearest name.
std::filesystem::path find_pipeline(const std::string& typed);

// The same, whatever files the working folder has.
std::filesystem::path find_ready_made(const std::string& name);

// In alphabetical order.
std::vector<std::string> ready_made_names();

}  // namespace sluice
