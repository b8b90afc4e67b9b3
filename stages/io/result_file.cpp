#include "sluice/stages/io/result_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <fstream>
#include <regex>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/stages/io/checksum.hpp"

namespace sluice {
namespace {

constexpr const char* kIrreplaceableMark = "user.sluice.irreplaceable";
constexpr const char* kRepeatableMark = "user.sluice.repeatable";

// The value of kRepeatableMark, which is void once something else has been copied or appended to the file.
std::string seal_of(const std::filesystem::path& path) {
  constexpr u64 kSealedBytes = 4096;
  const InputFile file(path);
  const u64 bytes = std::min(file.size(), kSealedBytes);
  return fmt::format("{} {:x}", file.size(), checksum(file.text_at(file.size() - bytes, bytes)));
}

bool can_be_made_again(const std::filesystem::path& path) {
  std::string mark(64, '\0');
  mark.resize(std::max<ssize_t>(getxattr(path.c_str(), kRepeatableMark, mark.data(), mark.size()), 0));
  return mark == seal_of(path);
}

std::string opening_of(const std::filesystem::path& path, size_t bytes) {
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(path, unknown)) return "";
  std::string opening(bytes, '\0');
  opening.resize(static_cast<size_t>(std::ifstream(path).read(opening.data(), std::ssize(opening)).gcount()));
  return opening;
}

// For night.rec, the first of night.1.rec, night.2.rec and so on that is free.
std::filesystem::path numbered_name(const std::filesystem::path& path) {
  for (u64 number = 1;; ++number) {
    std::filesystem::path numbered = path;
    numbered.replace_extension(fmt::format(".{}{}", number, path.extension().string()));
    if (!std::filesystem::exists(std::filesystem::symlink_status(numbered))) return numbered;
  }
}

}  // namespace

bool is_irreplaceable(const std::filesystem::path& path) {
  return getxattr(path.c_str(), kIrreplaceableMark, nullptr, 0) >= 0;
}

bool holds_result(const std::filesystem::path& path, const ResultKind& kind) {
  constexpr size_t kOpeningBytes = 1024;
  return std::regex_search(opening_of(path, kOpeningBytes), std::regex(kind.opening.begin(), kind.opening.end()),
                           std::regex_constants::match_continuous);
}

ResultFile::ResultFile(std::filesystem::path path, ResultClaim claim)
    : OutputFile(std::move(path), claim.is_stopping), claim_(std::move(claim)) {
  if (!is_named_file()) return;
  lock();
  if (!claim_.overwrite && size() != 0) {
    refuse_to_destroy();
    if (claim_.earlier == Earlier::replaced && claim_.kind.may_be_unique && !can_be_made_again(this->path()))
      claim_.earlier = Earlier::set_aside;
  }
  if (claim_.overwrite && claim_.earlier != Earlier::shared) claim_.earlier = Earlier::replaced;
}

// Some network file systems have no locks. A file that has lost its name was another run's a moment ago.
void ResultFile::lock() {
  const int sort = claim_.earlier == Earlier::shared ? LOCK_SH : LOCK_EX;
  const bool is_held = flock(descriptor(), sort | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  struct stat opened{};
  struct stat named{};
  if (!is_held && fstat(descriptor(), &opened) == 0 && stat(path().c_str(), &named) == 0 &&
      opened.st_ino == named.st_ino)
    return;
  keep();
  throw InputError(fmt::format("another run is writing '{}'", path().string()));
}

void ResultFile::refuse_to_destroy() const {
  const auto refuse = [&](const std::string& holds) {
    throw InputError(
        fmt::format("'{}' {}, and is left as it is; name another file, or give --overwrite", path().string(), holds));
  };
  if (!holds_result(path(), claim_.kind)) refuse(fmt::format("does not hold {}", claim_.kind.name));
  if (claim_.earlier == Earlier::replaced && is_irreplaceable(path()))
    refuse("holds the results of a live or an appending run");
}

void ResultFile::begin(std::string_view header) {
  const bool appends = is_named_file() && (claim_.earlier == Earlier::continued || claim_.earlier == Earlier::shared);
  if (is_named_file() && size() != 0 &&
      (claim_.earlier == Earlier::set_aside || (appends && opening_of(path(), header.size()) != header)))
    set_aside();
  appends ? continue_lines() : OutputFile::begin();
  if (is_named_file()) {
    claim_.can_be_made_again ? fremovexattr(descriptor(), kIrreplaceableMark)
                             : fsetxattr(descriptor(), kIrreplaceableMark, "1", 1, 0);
  }
  if (!appends || size() == 0) write_lines(header);
}

void ResultFile::set_aside() {
  const std::filesystem::path earlier =
      std::filesystem::is_symlink(path()) ? std::filesystem::canonical(path()) : path();
  const std::filesystem::path kept = numbered_name(earlier);
  std::error_code error;
  std::filesystem::rename(earlier, kept, error);
  if (error) fail(fmt::format("the earlier one cannot be kept as '{}': {}", kept.string(), error.message()));
  open();
  if (descriptor() < 0) fail(last_system_error());
  lock();
  claim_.warn(fmt::format("the earlier '{}' is kept as '{}'", path().string(), kept.string()));
}

// A crash may have cut the last line short.
void ResultFile::continue_lines() {
  keep();
  if (fcntl(descriptor(), F_SETFL, O_APPEND) != 0) fail(last_system_error());
  if (size() != 0 && std::ifstream(path()).seekg(-1, std::ios::end).get() != '\n') write("\n");
}

void ResultFile::close() {
  if (is_named_file() && claim_.can_be_made_again && claim_.kind.may_be_unique && access(path().c_str(), R_OK) == 0) {
    const std::string seal = seal_of(path());
    fsetxattr(descriptor(), kRepeatableMark, seal.data(), seal.size(), 0);
  }
  OutputFile::close();
}

void ResultFile::write_whole(std::string_view bytes) {
  begin();
  write_lines(bytes);
  close();
}

}  // namespace sluice
