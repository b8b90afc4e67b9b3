// Lets a stage check what it assumes of the source's samples: before the run where they can be read ahead, and
// otherwise as they come.
#pragma once

#include <atomic>
#include <mutex>

#include "sluice/pipeline/frame_tap.hpp"

namespace sluice {

// Throws an InputError if these frames, which may be few, belie an assumption.
using FrameCheck = std::function<void(const StreamInfo& stream, std::span<const std::byte> frames)>;

// A copy of the first frames that any check has asked for. A run and all its changes share one.
class FirstFrames final : public FrameTap {
 public:
  explicit FirstFrames(StreamInfo stream);

  // Applies a check to the frames that are here, or that `source` can show. Returns whether those are all it will get.
  bool try_check(const FrameCheck& check, Source* source);
  // These take the place of the checks that wait for more frames.
  void await(std::vector<FrameCheck> checks);
  // Applies the waiting checks whenever the frames have doubled or are complete, and aborts the run if one fails.
  void review(Control& control, bool has_ended);

  void copy_from(Device& device) { device_queue_ = device.make_queue(); }
  void tap(const TappedBlock& tapped) override;

 private:
  [[nodiscard]] std::span<const std::byte> first(u64 bytes) const { return {bytes_.data(), bytes}; }

  StreamInfo stream_;
  u64 wanted_bytes_;
  std::unique_ptr<Queue> device_queue_;  // if the source's frames are not in host memory
  std::vector<std::byte> bytes_;
  std::atomic<u64> filled_ = 0;
  std::atomic<bool> is_tapping_ = false;
  std::mutex mutex_;  // for the next two
  std::vector<FrameCheck> waiting_;
  u64 reviewed_ = 0;
};

// What one plan sees of those frames. Nothing is read until a stage asks.
struct SourcePreview {
  std::shared_ptr<FirstFrames> frames;
  Source* source = nullptr;  // unless it is running already
  mutable std::vector<FrameCheck> unsettled{};

  void check(FrameCheck check) const {
    if (!frames->try_check(check, source)) unsettled.push_back(std::move(check));
  }
  // The plan takes effect.
  void hand_over() const { frames->await(unsettled); }
};

}  // namespace sluice
