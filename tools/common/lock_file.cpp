#include "sluice/tools/common/lock_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

LockFile::LockFile(std::filesystem::path path)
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

LockFile::~LockFile() {
  unlink(path_.c_str());
}

}  // namespace sluice
