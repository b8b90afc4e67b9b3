// Follows each topic's sequence numbers, and reports what did not come.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "sluice/kernels/portable.hpp"

namespace sluice {

class SequenceTally {
 public:
  void take_candidates(const std::string& topic, std::string_view lines);
  // Returns whether the run has ended.
  bool take_status(std::string_view text);

  [[nodiscard]] u64 received() const { return received_; }
  [[nodiscard]] u64 missed() const { return missed_; }

 private:
  void reach(const std::string& topic, u64 seq);

  std::map<std::string, u64> next_;
  u64 received_ = 0;
  u64 missed_ = 0;
  u64 changes_ = 0;
};

}  // namespace sluice
