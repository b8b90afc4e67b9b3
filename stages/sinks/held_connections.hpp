#pragma once

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <set>
#include <vector>

#include "sluice/pipeline/runtime/descriptor.hpp"

namespace sluice {

// Keeps ipc connections open after ZeroMQ has closed them. A subscriber whose own queue is full discards what the
// kernel still holds for it as soon as it sees the hang-up.
class HeldConnections {
 public:
  explicit HeldConnections(const std::set<int>& descriptors) {
    for (const int descriptor : descriptors) {
      if (Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); copy) copies_.push_back(std::move(copy));
    }
  }

  [[nodiscard]] bool have_unread_bytes() const {
    return std::ranges::any_of(copies_, [](const Descriptor& copy) {
      int unread = 0;
      return ioctl(copy.get(), SIOCOUTQ, &unread) == 0 && unread > 0;
    });
  }

 private:
  std::vector<Descriptor> copies_;
};

}  // namespace sluice
