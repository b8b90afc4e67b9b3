#include "sluice/stages/io/input_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/stages/io/unpacked_stream.hpp"

namespace sluice {
namespace {

template <class Read>
size_t retrying(const Read& read) {
  for (;;) {
    const ssize_t count = read();
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR) throw InputError("cannot read it: " + last_system_error());
  }
}

// A few megabytes of gzip can unpack to more than a disk holds, and other programs need that disk too.
u64 room_for_copy(const std::filesystem::path& folder) {
  std::error_code unknown;
  rlimit file_size{};
  getrlimit(RLIMIT_FSIZE, &file_size);
  return std::min<u64>(std::filesystem::space(folder, unknown).available / 2, file_size.rlim_cur);
}

}  // namespace

size_t ByteStream::read_fully(std::span<std::byte> into) {
  size_t filled = 0;
  while (filled < into.size()) {
    const size_t count = read_some(into.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

InputFile::InputFile(const std::filesystem::path& path)
    : InputFile(path, path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (path == "-") size_.reset();
}

InputFile::InputFile(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {
  struct stat status{};
  if (!descriptor_ || fstat(descriptor_.get(), &status) != 0)
    throw InputError("cannot open it: " + last_system_error());
  if (S_ISDIR(status.st_mode)) throw InputError("it is a directory");
  if (S_ISREG(status.st_mode)) size_ = status.st_size;
}

std::unique_ptr<InputFile> InputFile::unpacked(const std::filesystem::path& path) {
  auto file = std::make_unique<InputFile>(path);
  if (file->is_pipe() || file->head(kGzipMagic.size()) != kGzipMagic) return file;
  UnpackedStream contents(std::move(file));
  return spool(contents, path);
}

std::unique_ptr<InputFile> InputFile::spool(ByteStream& stream, const std::filesystem::path& path) {
  std::error_code unusable;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(unusable);
  if (unusable) throw InputError("cannot make a temporary file in TMPDIR: " + unusable.message());
  std::string name = folder / "sluice-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) throw InputError("cannot make a temporary file: " + last_system_error());
  std::unique_ptr<InputFile> file(new InputFile(path, descriptor));
  OutputFile copy(name);
  std::filesystem::remove(name);

  const u64 room = room_for_copy(folder);
  std::vector<std::byte> chunk(size_t{256} << 10U);
  u64 size = 0;
  while (const size_t count = stream.read_some(chunk)) {
    size += count;
    if (size > room) {
      throw InputError(fmt::format(
          "it unpacks to more than the {} that a copy may take in '{}' (half the free space, and no more than `ulimit "
          "-f`); set TMPDIR to a larger disk",
          format_bytes(room), folder.string()));
    }
    copy.write({reinterpret_cast<const char*>(chunk.data()), count});
  }
  file->size_ = size;
  file->is_copy_ = true;
  return file;
}

std::unique_ptr<InputFile> InputFile::reopened() const {
  std::unique_ptr<InputFile> file(new InputFile(path_, fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0)));
  file->is_copy_ = is_copy_;
  return file;
}

std::string InputFile::extension() const {
  const std::filesystem::path name = lower_case(path_.filename().string());
  return (name.extension() == ".gz" ? name.stem() : name).extension();
}

std::filesystem::path InputFile::path_of_contents() const {
  return is_copy_ ? std::filesystem::path("/proc/self/fd") / std::to_string(descriptor_.get()) : path_;
}

size_t InputFile::read_some(std::span<std::byte> into) {
  if (is_pipe()) return retrying([&] { return read(descriptor_.get(), into.data(), into.size()); });
  const size_t count = read_at(position_, into);
  position_ += count;
  return count;
}

bool InputFile::wait(Duration timeout) {
  if (!is_pipe()) return true;
  pollfd readable{descriptor_.get(), POLLIN, 0};
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), (timeout - seconds).count()};
  return ppoll(&readable, 1, &limit, nullptr) > 0;
}

std::optional<u64> InputFile::remaining() const {
  if (!size_) return std::nullopt;
  return *size_ - std::min(position_, *size_);
}

bool InputFile::grow() {
  struct stat status{};
  if (is_pipe()) return false;
  if (fstat(descriptor_.get(), &status) != 0) throw InputError("cannot read it: " + last_system_error());
  const auto now = static_cast<u64>(status.st_size);
  if (now < *size_) throw InputError("it shrank while it was being read");
  return std::exchange(*size_, now) < now;
}

size_t InputFile::read_at(u64 offset, std::span<std::byte> into) const {
  const u64 wanted = std::min<u64>(into.size(), size() - std::min(offset, size()));
  size_t filled = 0;
  while (filled < wanted) {
    const size_t count = retrying([&] {
      return pread(descriptor_.get(), into.data() + filled, wanted - filled, static_cast<off_t>(offset + filled));
    });
    if (count == 0) throw InputError("it shrank while it was being read");
    filled += count;
  }
  return filled;
}

size_t InputFile::read_at(u64 offset, std::span<std::byte> into, Crew& crew) const {
  into = into.first(std::min<u64>(into.size(), size() - std::min(offset, size())));
  if (into.empty()) return 0;
  const u64 share = std::max(padded(ceil_div(into.size(), crew.threads())), kBytesPerThread);
  crew.for_each(ceil_div(into.size(), share), [&](u64 part) {
    const u64 first = part * share;
    std::ignore = read_at(offset + first, into.subspan(first, std::min(share, into.size() - first)));
  });
  return into.size();
}

std::string InputFile::text_at(u64 offset, size_t bytes) const {
  std::string text(std::min<u64>(bytes, size()), '\0');
  text.resize(read_at(offset, std::as_writable_bytes(std::span(text))));
  return text;
}

}  // namespace sluice
