#pragma once

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <vector>

#include "sluice/kernels/device/device.hpp"

namespace sluice {

// Keeps ipc connections open after ZeroMQ has closed them. A subscriber whose own queue is full discards what the
// kernel still holds for it as soon as it sees the hang-up.
class HeldConnections final : Immovable {
 public:
  explicit HeldConnections(const std::set<int>& descriptors) {
    for (const int descriptor : descriptors) {
      if (const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0); copy >= 0) copies_.push_back(copy);
    }
  }

  ~HeldConnections() {
    for (const int copy : copies_) close(copy);
  }

  [[nodiscard]] bool have_unread_bytes() const {
    return std::ranges::any_of(copies_, [](int copy) {
      int unread = 0;
      return ioctl(copy, SIOCOUTQ, &unread) == 0 && unread > 0;
    });
  }

 private:
  std::vector<int> copies_;
};

}  // namespace sluice
