#pragma once

#include <functional>
#include <utility>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A detector or sifter that may emit a candidate after it has searched the candidate's frame. A Combiner that reads
// it must know how long to wait. Frames are numbered as the stage's candidates are.
class HoldsCandidates {
 public:
  // None of a span's candidates comes before all its frames are searched. See Spans.
  [[nodiscard]] virtual u64 span_frames() const { return 1; }
  // The axis that its candidates' `start` and `width` lie along.
  [[nodiscard]] virtual size_t series_axis() const { return 0; }
  // Between blocks: the earliest searched frame that may yet get a candidate, or its start. Else kUnbounded.
  [[nodiscard]] virtual u64 held_from() const { return kUnbounded; }

  void tell_holds(std::function<void(u64 from, u64 settled_at)> listener) { listener_ = std::move(listener); }

 protected:
  ~HoldsCandidates() = default;

  [[nodiscard]] bool holds_matter() const { return static_cast<bool>(listener_); }
  // If holds matter, it is called whenever held_from() may rise, whether a candidate comes of it or not. The
  // listener then knows what held_from() would have said at any block size.
  void held(u64 from, u64 settled_at) const { listener_(from, settled_at); }

 private:
  std::function<void(u64, u64)> listener_;
};

}  // namespace sluice
