// The reading end of a ZeroMQ sink. It warns of gaps and of trouble with connections.
#pragma once

#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/tools/listen/sequence_tally.hpp"

namespace sluice {

class Subscription {
 public:
  // One that `follows` outlives a run, and a publisher that turns it away. Throws an InputError.
  Subscription(const Endpoint& endpoint, bool follows);

  // Whole JSON lines, or none if no candidate came in that time.
  std::string receive(std::chrono::milliseconds timeout);

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] const SequenceTally& tally() const { return tally_; }
  [[nodiscard]] const std::map<std::string, u64>& troubles() const { return troubles_; }

 private:
  GuardedSocket socket_;
  bool binds_;
  bool follows_;
  bool has_ended_ = false;
  SequenceTally tally_;
  std::map<std::string, u64> troubles_;
};

}  // namespace sluice
