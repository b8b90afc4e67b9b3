// A copy of the latest steps of a segment: the overlap for a rank that has not had them.
#pragma once

#include "sluice/tools/farm/messages.hpp"

namespace sluice::farm {

class RecentSteps {
 public:
  RecentSteps(u64 frames, u64 frame_bytes) : frames_(frames), frame_bytes_(frame_bytes) {}

  void add(DealtStep dealt) {
    if (dealt.step.kind == Step::Kind::interruption) kept_.clear();
    if (dealt.step.kind == Step::Kind::interruption || frames_ == 0) return;
    const u64 start = saturating_sub(dealt.step.end(), frames_);
    dealt = from_frame(dealt, start);
    while (!kept_.empty() && kept_.front().step.end() <= start) kept_.pop_front();
    if (!can_extend_last(dealt))
      kept_.push_back({{dealt.step.kind, dealt.step.first}, {}, {dealt.scales.begin(), dealt.scales.end()}});
    Kept& last = kept_.back();
    last.step.frames += dealt.step.frames;
    last.samples.insert(last.samples.end(), dealt.samples.begin(), dealt.samples.end());
  }

  // The steps point into this object's memory, and are valid until the next add().
  [[nodiscard]] std::vector<DealtStep> steps() const {
    std::vector<DealtStep> steps;
    for (const Kept& kept : kept_)
      steps.push_back(
          from_frame({kept.step, kept.samples, kept.scales}, saturating_sub(kept_.back().step.end(), frames_)));
    return steps;
  }

 private:
  struct Kept {
    Step step;
    std::vector<std::byte> samples;
    std::vector<std::byte> scales;
  };

  // A live source's blocks may be tiny, and each would cost a launch.
  [[nodiscard]] bool can_extend_last(const DealtStep& dealt) const {
    constexpr u64 kEnoughBytes = u64{1} << 20U;
    return !kept_.empty() && kept_.back().step.kind == dealt.step.kind && dealt.scales.empty() &&
           kept_.back().samples.size() < kEnoughBytes;
  }

  [[nodiscard]] DealtStep from_frame(DealtStep dealt, u64 start) const {
    const u64 surplus = saturating_sub(start, dealt.step.first.frame);
    dealt.step.first.frame += surplus;
    dealt.step.frames -= surplus;
    if (dealt.step.kind == Step::Kind::frames) dealt.samples = dealt.samples.subspan(surplus * frame_bytes_);
    return dealt;
  }

  u64 frames_;
  u64 frame_bytes_;
  std::deque<Kept> kept_;
};

}  // namespace sluice::farm
