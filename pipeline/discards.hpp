// Picks out of a source's incidents those that lost data.
#pragma once

#include <map>
#include <string>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// What a network source received and did not search, among its incidents. Its frames may be in no other count.
struct Discards {
  u64 count = 0;
  std::string causes;  // as in "late_messages, malformed_messages"

  static Discards among(const std::map<std::string, u64>& incidents) {
    Discards discards;
    for (const char* cause : {"malformed_messages", "oversized_messages", "late_messages", "stray_messages",
                              "connections_cut_short", "malformed_packets", "oversized_packets", "short_packets",
                              "late_packets", "stray_packets", "incomplete_frames"}) {
      const auto found = incidents.find(cause);
      if (found == incidents.end()) continue;
      discards.causes.append(discards.count == 0 ? "" : ", ").append(cause);
      discards.count += found->second;
    }
    return discards;
  }
};

}  // namespace sluice
