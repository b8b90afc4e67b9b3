// The checksum that finds damage in the files that Sluice writes.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "sluice/stages/io/input_file.hpp"

namespace sluice {

// XXH3, 64 bits.
u64 checksum(std::span<const std::byte> bytes, u64 seed = 0);

inline u64 checksum(std::string_view text, u64 seed = 0) {
  return checksum(std::as_bytes(std::span(text)), seed);
}

// Tells a file from another, or from itself once it has changed. Past 64 MiB it goes by the length, the time of the
// last write, and samples of the content. Throws an InputError.
std::string fingerprint_of(const std::filesystem::path& path);

}  // namespace sluice
