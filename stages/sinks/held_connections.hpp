// Lets the `zmq` sink wait until its subscribers have read everything.
#pragma once

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <set>
#include <vector>

#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {

// Shows what the kernel has yet to pass on, and keeps connections open after ZeroMQ has closed them. An ipc subscriber
// whose own queue is full discards what the kernel still holds for it as soon as it sees the hang-up.
class HeldConnections {
 public:
  explicit HeldConnections(const std::set<int>& descriptors) {
    for (const int descriptor : descriptors) {
      if (Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); copy) copies_.push_back(std::move(copy));
    }
  }

  [[nodiscard]] bool have_unread_bytes() const {
    return std::ranges::any_of(copies_, [](const Descriptor& copy) {
      pollfd broken{copy.get(), 0, 0};
      int unread = 0;
      return poll(&broken, 1, 0) == 0 && ioctl(copy.get(), SIOCOUTQ, &unread) == 0 && unread > 0;
    });
  }

 private:
  std::vector<Descriptor> copies_;
};

}  // namespace sluice
