#include "sluice/stages/sinks/dump/folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/stages/sinks/dump/data_format.hpp"

namespace sluice::dumps {
namespace {

namespace fs = std::filesystem;

fs::path description_of(fs::path data) {
  return data.replace_extension(".json");
}

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

u64 share_of_file(const fs::path& path) {
  std::error_code error;
  const u64 bytes = fs::file_size(path, error);
  return error ? 0 : Folder::share_of_cap(bytes);
}

}  // namespace

bool is_dump(const fs::path& data) {
  const auto is_its_ending = [&](std::string_view name) { return data.extension() == "." + std::string(name); };
  if (std::ranges::none_of(enum_names(Format{}), is_its_ending)) return false;
  std::error_code ignored;
  if (!fs::is_regular_file(description_of(data), ignored)) return false;
  std::string opening(kDescriptionOpening.size(), '\0');
  std::ifstream(description_of(data)).read(opening.data(), std::ssize(opening));
  return opening == kDescriptionOpening;
}

Draft::Draft(fs::path folder) : folder_(std::move(folder)) {
  for (u64 number = 0; !descriptor_; ++number) {
    path_ = folder_ / fmt::format(".sluice-{}-{}.partial", getpid(), number);
    descriptor_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666));
    if (!descriptor_ && errno != EEXIST) fail(errno);
  }
}

Draft::~Draft() {
  if (!path_.empty()) unlink(path_.c_str());
}

void Draft::fail(int error) const {
  Loss loss = Loss::write_failed;
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) loss = Loss::disk_full;
  if (error == ENOENT || error == ENOTDIR) loss = Loss::folder_missing;
  throw WriteFailure(loss,
                     fmt::format("cannot write in '{}': {}", folder_.string(), std::generic_category().message(error)));
}

void Draft::write_at(u64 offset, std::string_view bytes) {
  bytes_ = std::max(bytes_, offset + bytes.size());
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(descriptor_.get(), bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail(errno);
    if (count > 0) done += static_cast<size_t>(count);
  }
}

void Draft::close() {
  if (::close(descriptor_.release()) != 0) fail(errno);
}

bool Draft::name(const fs::path& path) {
  if (renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0) {
    path_.clear();
    return true;
  }
  // NFS lacks that flag, but a link never replaces a file either.
  if ((errno == EINVAL || errno == ENOSYS) && link(path_.c_str(), path.c_str()) == 0) return true;
  if (errno != EEXIST) fail(errno);
  return false;
}

Folder::Folder(fs::path path, u64 cap, AtCap at_cap) : path_(std::move(path)), cap_(cap), at_cap_(at_cap) {
  std::error_code error;
  remove_at_end_ = fs::create_directories(path_, error);
  if (error || access(path_.c_str(), R_OK | W_OK | X_OK) != 0) {
    const std::string cause = error ? error.message() : last_system_error();
    throw InputError(fmt::format("cannot write files in '{}': {}", path_.string(), cause));
  }
}

Folder::~Folder() {
  if (remove_at_end_) rmdir(path_.c_str());
}

u64 Folder::share_of_cap(u64 bytes) {
  constexpr u64 kDiskBlock = 4096;
  return saturating_mul(ceil_div(bytes, kDiskBlock), kDiskBlock);
}

void Folder::begin() {
  remove_at_end_ = false;
  survey();
}

void Folder::survey() {
  surveyed_files_ = 0;
  std::vector<std::pair<fs::file_time_type, fs::path>> dumps;
  used_ = 0;
  std::error_code error;
  for (fs::directory_iterator file(path_, error); !error && file != fs::directory_iterator(); file.increment(error)) {
    ++surveyed_files_;
    std::error_code ignored;
    if (file->is_symlink(ignored) || !file->is_regular_file(ignored)) continue;
    used_ = saturating_add(used_, share_of_file(*file));
    if (at_cap_ == AtCap::delete_oldest && is_dump(*file)) dumps.emplace_back(file->last_write_time(ignored), *file);
  }
  std::ranges::sort(dumps);
  deletable_.clear();
  deletable_bytes_ = 0;
  for (const auto& [time, data] : dumps) {
    deletable_.push_back({data, share_of_file(data) + share_of_file(description_of(data))});
    deletable_bytes_ += deletable_.back().bytes;
  }
  surveyed_at_ = Clock::now();
}

void Folder::delete_oldest() {
  const Stored oldest = std::move(deletable_.front());
  deletable_.pop_front();
  deletable_bytes_ -= oldest.bytes;
  std::error_code error;
  if (fs::remove(oldest.data, error)) ++deleted_;
  if (!error) fs::remove(description_of(oldest.data), error);
  if (!error) used_ = saturating_sub(used_, oldest.bytes);
}

void Folder::make_room(u64 data_bytes, u64 description_bytes) {
  const u64 bytes = share_of_cap(data_bytes) + share_of_cap(description_bytes);
  const auto fits_beside = [&](u64 others) { return saturating_add(others, bytes) <= cap_; };
  // Others may have added files, or taken some away. But a folder of many must not keep the writer from its work.
  const std::chrono::microseconds rest_for_each_file(fits_beside(used_) ? 1000 : 50);
  if (Clock::now() - surveyed_at_ >= rest_for_each_file * static_cast<i64>(surveyed_files_)) survey();
  while (!fits_beside(used_) && fits_beside(saturating_sub(used_, deletable_bytes_))) delete_oldest();
  if (fits_beside(used_)) return;
  throw WriteFailure(
      Loss::cap, fmt::format("a dump of {} would take '{}', which holds {}, over its cap of {}", format_bytes(bytes),
                             path_.string(), format_bytes(used_), format_bytes(cap_)));
}

fs::path Folder::publish(const std::string& stem, std::string_view extension, Draft& data,
                         std::string_view description) {
  data.close();
  Draft text(path_);
  text.write_at(0, description);
  text.close();
  fs::path path;
  for (u64 copy = 1;; ++copy) {
    path = path_ / fmt::format("{}{}.{}", stem, copy == 1 ? "" : fmt::format("_{}", copy), extension);
    if (!is_taken(description_of(path)) && data.name(path)) break;
  }
  try {
    if (!text.name(description_of(path)))
      throw WriteFailure(Loss::write_failed, fmt::format("another program made '{}'", description_of(path).string()));
  } catch (const WriteFailure&) {
    unlink(path.c_str());
    throw;
  }
  const u64 bytes = share_of_cap(data.bytes()) + share_of_cap(text.bytes());
  used_ += bytes;
  if (at_cap_ == AtCap::delete_oldest) {
    deletable_.push_back({path, bytes});
    deletable_bytes_ += bytes;
  }
  return path;
}

}  // namespace sluice::dumps
