#include "sluice/stages/io/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

void treat_size_limit_as_full_disk() {
  sigset_t too_large;
  sigemptyset(&too_large);
  sigaddset(&too_large, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &too_large, nullptr);
}

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(path_ == "-" ? dup(STDOUT_FILENO) : open(path_.c_str(), O_WRONLY | O_CLOEXEC)) {
  if (!descriptor_ && errno == ENOENT) {
    descriptor_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT, 0666));
    remove_at_end_ = true;
  }
  if (!descriptor_) {
    const std::string cause = last_system_error();
    throw InputError("cannot write '" + path_.string() + "': " + cause);
  }
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  if (remove_at_end_) std::filesystem::remove(std::filesystem::canonical(path_, ignored), ignored);
}

void OutputFile::fail() const {
  const std::string cause = last_system_error();
  throw std::runtime_error("cannot write " + (path_ == "-" ? "standard output" : "'" + path_.string() + "'") + ": " +
                           cause);
}

void OutputFile::begin() {
  remove_at_end_ = false;
  struct stat status{};
  if (path_ != "-" && fstat(descriptor_.get(), &status) == 0 && S_ISREG(status.st_mode) &&
      ftruncate(descriptor_.get(), 0) != 0)
    fail();
}

void OutputFile::begin_appending_lines() {
  remove_at_end_ = false;
  if (path_ == "-" || lseek(descriptor_.get(), 0, SEEK_END) <= 0) return;
  if (fcntl(descriptor_.get(), F_SETFL, O_APPEND) != 0) fail();
  if (std::ifstream(path_).seekg(-1, std::ios::end).get() != '\n') write("\n");
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EAGAIN) {  // the parent process may have made standard output non-blocking
      pollfd writable{descriptor_.get(), POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (count < 0 && errno != EINTR) {
      fail();
    }
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void OutputFile::cut_to(u64 bytes) {
  remove_at_end_ = false;
  if (ftruncate(descriptor_.get(), static_cast<off_t>(bytes)) != 0 || lseek(descriptor_.get(), 0, SEEK_END) < 0) fail();
}

u64 OutputFile::size() const {
  struct stat status{};
  return fstat(descriptor_.get(), &status) == 0 ? status.st_size : 0;
}

void OutputFile::sync() {
  if (fdatasync(descriptor_.get()) != 0) fail();
}

bool OutputFile::can_rewrite() const {
  return lseek(descriptor_.get(), 0, SEEK_CUR) >= 0;
}

void OutputFile::rewrite_start(std::string_view bytes) {
  if (lseek(descriptor_.get(), 0, SEEK_SET) != 0) fail();
  write(bytes);
}

void write_whole_file(const std::filesystem::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.begin();
  file.write(bytes);
}

}  // namespace sluice
