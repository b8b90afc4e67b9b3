#include "sluice/pipeline/source_preview.hpp"

#include <cstring>

namespace sluice {

FirstFrames::FirstFrames(StreamInfo stream) : stream_(std::move(stream)) {
  constexpr u64 kSamples = u64{1} << 21U;
  constexpr u64 kFewestFrames = 128;
  constexpr u64 kMostBytes = u64{64} << 20U;
  const u64 frame_bytes = std::max<u64>(stream_.frame_bytes(), 1);
  const u64 frames = std::max(kSamples / std::max<u64>(stream_.cells(), 1), kFewestFrames);
  wanted_bytes_ = std::min({frames, stream_.frames(), ceil_div(kMostBytes, frame_bytes)}) * frame_bytes;
}

bool FirstFrames::try_check(const FrameCheck& check, Source* source) {
  u64 filled = filled_;
  if (source != nullptr && filled == 0) {
    bytes_.resize(wanted_bytes_);
    filled = source->preview(bytes_) * stream_.frame_bytes();
    if (filled == wanted_bytes_) filled_ = filled;  // fewer come again, through tap()
  }
  check(stream_, first(filled));
  return filled == wanted_bytes_;
}

void FirstFrames::await(std::vector<FrameCheck> checks) {
  const std::scoped_lock lock(mutex_);
  waiting_ = std::move(checks);
  reviewed_ = 0;
  if (waiting_.empty()) return;
  bytes_.resize(wanted_bytes_);
  is_tapping_ = true;
}

void FirstFrames::review(Control& control, bool has_ended) {
  // One burst could fill fewer frames, and must not stop the run that is there to find it.
  const u64 fewest = std::max<u64>(1024 * stream_.frame_bytes(), wanted_bytes_ / 32);
  const std::scoped_lock lock(mutex_);
  const u64 filled = filled_;
  if (filled == reviewed_ || (filled < std::max(2 * reviewed_, fewest) && filled < wanted_bytes_ && !has_ended)) return;
  reviewed_ = filled;
  try {
    for (const FrameCheck& check : waiting_) check(stream_, first(filled));
  } catch (const InputError& error) {
    control.abort(Outcome::bad_input, error.what());
  }
}

void FirstFrames::tap(const TappedBlock& tapped) {
  if (!is_tapping_ || filled_ == wanted_bytes_) return;
  const u64 bytes = std::min(tapped.block.frames * stream_.frame_bytes(), wanted_bytes_ - filled_);
  if (device_queue_) {
    device_queue_->copy(&bytes_[filled_], tapped.block.samples, bytes);
    device_queue_->finish();
  } else {
    std::memcpy(&bytes_[filled_], tapped.block.samples, bytes);
  }
  filled_ += bytes;
}

}  // namespace sluice
