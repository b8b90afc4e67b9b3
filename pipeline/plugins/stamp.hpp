// What a plug-in says of how it was built. It lies in a section of its own, where it is read without running any of
// the library's code. Every version of Sluice must be able to read this layout.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

// A library whose standard containers are laid out differently cannot share them.
#if defined(_LIBCPP_VERSION)
#define SLUICE_STANDARD_LIBRARY "libc++"
#elif defined(_GLIBCXX_DEBUG)
#define SLUICE_STANDARD_LIBRARY "libstdc++ in debug mode"
#elif _GLIBCXX_USE_CXX11_ABI
#define SLUICE_STANDARD_LIBRARY "libstdc++"
#else
#define SLUICE_STANDARD_LIBRARY "libstdc++ with the old ABI"
#endif

#define SLUICE_STAMP_SECTION ".sluice_plugin"

namespace sluice {

// Texts are padded with NULs.
struct PluginStamp {
  std::array<char, 32> version;
  std::array<char, 32> headers;  // a digest of those that are installed
  std::array<char, 63> standard_library;
  char has_gpu_kernels;
};

// The stamp that a plug-in built against these headers bears. The build writes it.
extern const PluginStamp kCoreStamp;

// Nothing, for a shared library that has none. Throws an InputError for any other file.
std::optional<PluginStamp> read_stamp(const std::filesystem::path& library);

}  // namespace sluice
