#include "sluice/stages/io/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <thread>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

constexpr std::chrono::milliseconds kStopLookPeriod(50);
constexpr std::chrono::milliseconds kPatienceWithReader(2000);
constexpr int kOutputFlags = O_WRONLY | O_CLOEXEC | O_NONBLOCK;

size_t whole_lines_in(std::string_view text) {
  const size_t last = text.rfind('\n');
  return last == std::string_view::npos ? 0 : last + 1;
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path, IsStopping is_stopping)
    : path_(std::move(path)),
      name_(path_ == "-" ? "standard output" : "'" + path_.string() + "'"),
      is_stopping_(std::move(is_stopping)) {
  path_ == "-" ? adopt(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) : open();
  if (descriptor_ || lacks_reader_) return;
  const std::string cause = last_system_error();
  throw InputError("cannot write " + name_ + ": " + cause);
}

OutputFile::OutputFile(int descriptor, std::string name, IsStopping is_stopping)
    : name_(std::move(name)), is_stopping_(std::move(is_stopping)) {
  adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  if (remove_at_end_) std::filesystem::remove(std::filesystem::canonical(path_, ignored), ignored);
}

void OutputFile::adopt(int descriptor) {
  descriptor_ = Descriptor(descriptor);
  struct stat status{};
  if (!descriptor_ || fstat(descriptor, &status) != 0) return;
  is_named_file_ = S_ISREG(status.st_mode) && !path_.empty() && path_ != "-";
  can_stall_ = is_stopping_ && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(descriptor) != 0);
}

void OutputFile::open() {
  int opened = ::open(path_.c_str(), kOutputFlags);
  if (opened < 0 && errno == ENOENT) {
    opened = ::open(path_.c_str(), kOutputFlags | O_CREAT, 0666);
    remove_at_end_ = opened >= 0;
  }
  std::error_code unknown;
  lacks_reader_ = opened < 0 && errno == ENXIO && std::filesystem::is_fifo(path_, unknown);
  adopt(opened);
}

void OutputFile::fail(const std::string& cause, u64 written) const {
  throw WriteError("cannot write " + name_ + ": " + cause, written);
}

void OutputFile::await_reader() {
  for (; lacks_reader_; open()) {
    if (is_stopping_ && is_stopping_()) fail("nothing has opened it for reading");
    std::this_thread::sleep_for(kStopLookPeriod);
  }
}

bool OutputFile::await_room() {
  pollfd writable{descriptor_.get(), POLLOUT, 0};
  for (std::chrono::milliseconds waited{};
       !has_stalled_ && poll(&writable, 1, static_cast<int>(kStopLookPeriod.count())) <= 0;) {
    if (is_stopping_ && is_stopping_()) waited += kStopLookPeriod;
    has_stalled_ = waited >= kPatienceWithReader;
  }
  return !has_stalled_;
}

void OutputFile::begin() {
  await_reader();
  if (is_named_file_) cut_to(0);
}

// Standard output must stay blocking, since other processes share it. But a pipe that has any room takes PIPE_BUF
// bytes at once, and all of them or none.
void OutputFile::write_in_pieces(std::string_view bytes, bool cuts_at_lines) {
  bool was_full = false;
  for (size_t done = 0; done < bytes.size();) {
    std::string_view piece = bytes.substr(done, can_stall_ ? PIPE_BUF : bytes.size());
    if (cuts_at_lines && can_stall_ && whole_lines_in(piece) != 0) piece = piece.substr(0, whole_lines_in(piece));
    if ((can_stall_ || was_full) && !await_room()) fail("its reader has stalled", done);
    const ssize_t count = ::write(descriptor_.get(), piece.data(), piece.size());
    was_full = count < 0 && errno == EAGAIN;
    if (count < 0 && !was_full && errno != EINTR) fail(last_system_error(), done);
    if (count > 0) done += static_cast<size_t>(count);
  }
}

void OutputFile::write(std::string_view bytes) {
  write_in_pieces(bytes, /*cuts_at_lines=*/false);
}

void OutputFile::write_lines(std::string_view lines) {
  try {
    write_in_pieces(lines, /*cuts_at_lines=*/true);
  } catch (WriteError& error) {
    const u64 whole = whole_lines_in(lines.substr(0, error.written));
    if (whole != error.written && take_back(error.written - whole)) error.written = whole;
    throw;
  }
}

// Not from a pipe, nor once another process has appended to the file.
bool OutputFile::take_back(u64 bytes) {
  const off_t end = lseek(descriptor_.get(), 0, SEEK_CUR);
  return end > 0 && static_cast<u64>(end) == size() &&
         ftruncate(descriptor_.get(), end - static_cast<off_t>(bytes)) == 0 &&
         lseek(descriptor_.get(), 0, SEEK_END) >= 0;
}

void OutputFile::close() {
  if (descriptor_ && ::close(descriptor_.release()) != 0) fail(last_system_error());
}

void OutputFile::cut_to(u64 bytes) {
  keep();
  if (ftruncate(descriptor_.get(), static_cast<off_t>(bytes)) != 0 || lseek(descriptor_.get(), 0, SEEK_END) < 0)
    fail(last_system_error());
}

u64 OutputFile::size() const {
  struct stat status{};
  return fstat(descriptor_.get(), &status) == 0 ? status.st_size : 0;
}

void OutputFile::sync() {
  if (fdatasync(descriptor_.get()) != 0) fail(last_system_error());
}

bool OutputFile::can_rewrite() const {
  return lseek(descriptor_.get(), 0, SEEK_CUR) >= 0;
}

void OutputFile::rewrite_start(std::string_view bytes) {
  if (lseek(descriptor_.get(), 0, SEEK_SET) != 0) fail(last_system_error());
  write(bytes);
}

void write_whole_file(const std::filesystem::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.begin();
  file.write(bytes);
  file.close();
}

}  // namespace sluice
