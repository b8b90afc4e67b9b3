// The first source frame that may yet get a candidate. Candidates come in order of decision, not of frame.
#pragma once

#include <deque>
#include <mutex>

#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/position.hpp"

namespace sluice::tune {

class Frontier {
 public:
  explicit Frontier(const Plan& plan);

  // On the executor's thread, which owns the stages.
  void advance(const TappedBlock& tapped);
  // On the sinks' thread, once it has had this many candidates.
  Position after(u64 candidates);

 private:
  struct Holder {
    const EmittingStage* stage;
    u64 stride;
  };

  std::vector<Holder> holders_;
  u64 margin_ = 0;  // how late a candidate that nothing holds may be

  std::mutex mutex_;
  std::deque<std::pair<u64, Position>> steps_;  // by the candidates that come first
  Position reached_;
};

}  // namespace sluice::tune
