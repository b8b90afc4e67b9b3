#include "sluice/stages/io/input_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/stages/io/output_file.hpp"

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
    : path_(path), descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) throw InputError("cannot open it: " + last_system_error());
  if (S_ISDIR(status.st_mode)) {
    close(descriptor_);
    throw InputError("it is a directory");
  }
  if (S_ISREG(status.st_mode) && path != "-") size_ = status.st_size;
}

InputFile::~InputFile() {
  close(descriptor_);
}

std::unique_ptr<InputFile> InputFile::spool(ByteStream& stream) {
  std::string name = std::filesystem::temp_directory_path() / "sluice-XXXXXX";
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) throw InputError("cannot make a temporary file: " + last_system_error());
  close(descriptor);
  OutputFile copy(name);
  auto file = std::make_unique<InputFile>(name);
  std::filesystem::remove(name);

  std::vector<std::byte> chunk(size_t{1} << 20U);
  u64 size = 0;
  while (const size_t count = stream.read_some(chunk)) {
    copy.write({reinterpret_cast<const char*>(chunk.data()), count});
    size += count;
  }
  file->size_ = size;
  return file;
}

size_t InputFile::read_some(std::span<std::byte> into) {
  if (is_pipe()) return retrying([&] { return read(descriptor_, into.data(), into.size()); });
  const size_t count = read_at(position_, into);
  position_ += count;
  return count;
}

bool InputFile::wait(Duration timeout) {
  if (!is_pipe()) return true;
  pollfd readable{descriptor_, POLLIN, 0};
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
  if (fstat(descriptor_, &status) != 0) throw InputError("cannot read it: " + last_system_error());
  const auto now = static_cast<u64>(status.st_size);
  if (now < *size_) throw InputError("it shrank while it was being read");
  return std::exchange(*size_, now) < now;
}

size_t InputFile::read_at(u64 offset, std::span<std::byte> into) const {
  const u64 wanted = std::min<u64>(into.size(), size() - std::min(offset, size()));
  size_t filled = 0;
  while (filled < wanted) {
    const size_t count = retrying(
        [&] { return pread(descriptor_, into.data() + filled, wanted - filled, static_cast<off_t>(offset + filled)); });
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
