// Copies of recent frames, for the monitor's page.
#pragma once

#include "sluice/pipeline/control/run.hpp"

namespace sluice {

// Copies a few frames for whoever has asked, and otherwise does nothing. See Run::preview.
class PreviewTap final : public FrameTap {
 public:
  explicit PreviewTap(u64 frame_bytes) : frame_bytes_(frame_bytes) {}

  std::optional<Preview> look(u64 most_frames, bool at_candidate, Duration patience);
  void tap(const TappedBlock& tapped) override;

 private:
  enum class State : std::uint8_t { shut, open, copying, full };

  // Returns whether there is room for more.
  bool append(const TappedBlock& tapped);

  u64 frame_bytes_;
  std::mutex callers_;
  std::atomic<State> state_ = State::shut;
  // `at_candidate_` and `preview_` belong to the executor while it is copying, and to the caller of look() while it is
  // shut or full.
  bool at_candidate_ = false;
  Preview preview_;
};

}  // namespace sluice
