// Copies of recent frames, for the monitor's page.
#pragma once

#include <cstring>
#include <thread>

#include "sluice/pipeline/control/run.hpp"

namespace sluice {

// Copies a few frames for whoever has asked, and otherwise does nothing. See Run::preview.
class PreviewTap final : public FrameTap {
 public:
  explicit PreviewTap(u64 frame_bytes) : frame_bytes_(frame_bytes) {}

  std::optional<Preview> look(u64 most_frames, bool at_candidate, Duration patience) {
    constexpr u64 kMostBytes = u64{1} << 20U;
    const std::scoped_lock lock(callers_);
    const u64 frames = std::max<u64>(std::min(most_frames, kMostBytes / frame_bytes_), 1);
    preview_ = {.samples = std::vector<std::byte>(frames * frame_bytes_)};
    at_candidate_ = at_candidate;
    const Clock::time_point deadline = Clock::now() + patience;
    // It polls, since waking it would cost the executor a system call.
    for (state_ = State::open; state_ != State::full;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      State open = State::open;
      if (Clock::now() >= deadline && state_.compare_exchange_strong(open, State::idle)) break;
    }
    state_ = State::idle;
    if (preview_.frames == 0) return std::nullopt;
    preview_.samples.resize(preview_.frames * frame_bytes_);
    return std::move(preview_);
  }

  void tap(const TappedBlock& tapped) override {
    State open = State::open;
    if (state_.load(std::memory_order_relaxed) == open && state_.compare_exchange_strong(open, State::copying))
      state_ = append(tapped) ? State::open : State::full;
  }

 private:
  enum class State : std::uint8_t { idle, open, copying, full };

  // Returns whether there is room for more.
  bool append(const TappedBlock& tapped) {
    const Block& block = tapped.block;
    const u64 capacity = preview_.samples.size() / frame_bytes_;
    u64 skipped = 0;
    if (preview_.frames == 0) {
      if (at_candidate_ && !tapped.last_decision) return true;
      if (at_candidate_) {
        const u64 centre = std::clamp(*tapped.last_decision, block.first, block.first + block.frames - 1) - block.first;
        skipped = saturating_sub(centre, capacity / 2);
      }
      preview_.first = block.first + skipped;
      preview_.restarts = block.restarts;
    } else if (block.restarts != preview_.restarts || block.first != preview_.first + preview_.frames) {
      return false;
    }
    const u64 frames = std::min(block.frames - skipped, capacity - preview_.frames);
    std::memcpy(&preview_.samples[preview_.frames * frame_bytes_], block.samples + (skipped * frame_bytes_),
                frames * frame_bytes_);
    preview_.frames += frames;
    return preview_.frames < capacity;
  }

  u64 frame_bytes_;
  std::mutex callers_;
  std::atomic<State> state_ = State::idle;
  // `at_candidate_` and `preview_` belong to the executor in the state `copying`, and to the caller of look() in the
  // states `idle` and `full`.
  bool at_candidate_ = false;
  Preview preview_;
};

}  // namespace sluice
