// Corrects VDIF threads whose count of seconds is wrong.
#pragma once

#include "sluice/stages/formats/vdif/packets.hpp"

namespace sluice {

struct VdifTime {
  i64 second = 0;  // from the epoch of the clocks
  u64 number = 0;  // of the packet in that second

  auto operator<=>(const VdifTime&) const = default;
};

// Puts the threads of a VDIF file on one clock. A recorder writes the packets of one time together, so a thread that
// never has the others' times, though its packets lie beside theirs with the same numbers, counts its seconds wrongly.
class ThreadClocks {
 public:
  ThreadClocks() = default;
  // From the first packets, in the file's order. There is at least one.
  explicit ThreadClocks(std::span<const VdifHeader> headers);

  [[nodiscard]] i64 epoch_mjd() const { return epoch_mjd_; }
  [[nodiscard]] VdifTime time_of(const VdifHeader& header) const;
  // Whether most threads keep one clock. Otherwise nothing shows which is right.
  [[nodiscard]] bool agree_on_date() const { return 2 * seconds_ahead_.size() < threads_; }
  // Empty if the clocks agree.
  [[nodiscard]] std::string describe_disagreement() const;

 private:
  i64 epoch_mjd_ = 0;
  size_t threads_ = 1;
  std::map<u64, i64> seconds_ahead_;  // by thread, of the clock that most threads keep
};

}  // namespace sluice
