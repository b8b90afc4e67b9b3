#include "sluice/pipeline/control/preview_tap.hpp"

#include <cstring>
#include <thread>

namespace sluice {

std::optional<Preview> PreviewTap::look(u64 most_frames, bool at_candidate, Duration patience) {
  constexpr u64 kMostBytes = u64{1} << 20U;
  const std::scoped_lock lock(lookers_);
  const u64 frames = std::max<u64>(std::min(most_frames, kMostBytes / frame_bytes_), 1);
  glimpse_ = {.samples = std::vector<std::byte>(frames * frame_bytes_)};
  at_candidate_ = at_candidate;
  const Clock::time_point deadline = Clock::now() + patience;
  // It polls, since waking it would cost the executor a system call.
  for (state_ = State::open; state_ != State::full;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    State open = State::open;
    if (Clock::now() >= deadline && state_.compare_exchange_strong(open, State::shut)) break;
  }
  state_ = State::shut;
  if (glimpse_.frames == 0) return std::nullopt;
  glimpse_.samples.resize(glimpse_.frames * frame_bytes_);
  return std::move(glimpse_);
}

void PreviewTap::tap(const TappedBlock& tapped) {
  State open = State::open;
  if (state_.load(std::memory_order_relaxed) == open && state_.compare_exchange_strong(open, State::copying))
    state_ = append(tapped) ? State::open : State::full;
}

bool PreviewTap::append(const TappedBlock& tapped) {
  const Block& block = tapped.block;
  const u64 capacity = glimpse_.samples.size() / frame_bytes_;
  u64 skipped = 0;
  if (glimpse_.frames == 0) {
    if (at_candidate_ && !tapped.last_decision) return true;
    if (at_candidate_) {
      const u64 centre = std::clamp(*tapped.last_decision, block.first, block.first + block.frames - 1) - block.first;
      skipped = saturating_sub(centre, capacity / 2);
    }
    glimpse_.first = block.first + skipped;
    glimpse_.restarts = block.restarts;
  } else if (block.restarts != glimpse_.restarts || block.first != glimpse_.first + glimpse_.frames) {
    return false;
  }
  const u64 frames = std::min(block.frames - skipped, capacity - glimpse_.frames);
  std::memcpy(&glimpse_.samples[glimpse_.frames * frame_bytes_], block.samples + (skipped * frame_bytes_),
              frames * frame_bytes_);
  glimpse_.frames += frames;
  return glimpse_.frames < capacity;
}

}  // namespace sluice
