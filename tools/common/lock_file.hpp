// Held by one process at a time, until it ends in any way.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {

class LockFile : Immovable {
 public:
  // Throws an InputError if another holds it.
  explicit LockFile(std::filesystem::path path)
      : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
    if (!descriptor_) throw InputError({path_.string()}, "cannot write it: " + last_system_error());
    // Some network file systems have no locks. A file with no name was its holder's a moment ago.
    const bool is_held = flock(descriptor_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    struct stat status{};
    if (is_held || (fstat(descriptor_.get(), &status) == 0 && status.st_nlink == 0)) {
      throw InputError({path_.string()}, "another process is running this job");
    }
    if (status.st_size != 0)
      throw InputError({path_.string()}, "the job's lock needs this name, and the file is not empty");
  }

  ~LockFile() { unlink(path_.c_str()); }

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
};

}  // namespace sluice
