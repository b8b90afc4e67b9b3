// Paces files and simulations.
#pragma once

#include <optional>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/settings/readers.hpp"

namespace sluice {

// Lets a source that could go faster keep to a rate, as a real detector would. With no rate it never holds back.
class Pacer {
 public:
  Pacer(std::optional<Rate> rate, BlockWriter& writer) : rate_(rate), writer_(writer) {}

  // How many frames are due. If none are it sleeps a little, so that the caller can look out for a stop.
  u64 frames_due();
  // When the writer's next frame arrived. A backlog counts as waiting, but this thread's own waking does not.
  Clock::time_point arrival();
  // Restarts the pace, for when the writer's frame numbers jump and no time has passed.
  void start_again() {
    start_ = Clock::now();
    first_frame_ = writer_.next_frame();
  }

 private:
  [[nodiscard]] Clock::time_point schedule_of_next(Rate rate) const;

  std::optional<Rate> rate_;
  BlockWriter& writer_;
  Clock::time_point start_ = Clock::now();
  u64 first_frame_ = 0;
  Clock::time_point awake_since_ = start_;
  bool slept_ = true;
};

}  // namespace sluice
