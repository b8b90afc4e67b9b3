#include "sluice/stages/io/checksum.hpp"

#include <fmt/format.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // picks the widest vectors at run time
#endif

#include <sys/stat.h>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

u64 checksum(std::span<const std::byte> bytes, u64 seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string fingerprint_of(const std::filesystem::path& path) {
  constexpr u64 kPieces = 64;
  constexpr u64 kPieceBytes = u64{1} << 20U;
  struct stat status{};
  if (path == "-" || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    throw InputError("'" + path.string() + "' is not a regular file");
  const InputFile file(path);
  const u64 stride = std::max(kPieceBytes, file.size() / kPieces);
  u64 sum = 0;
  for (u64 at = 0; at < file.size(); at += stride) sum = checksum(file.text_at(at, kPieceBytes), sum);
  const std::string content = fmt::format("{}:{:016x}", file.size(), sum);
  return stride == kPieceBytes ? content
                               : fmt::format("{}:{}.{:09}", content, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace sluice
