#pragma once

#include <functional>
#include <utility>

#include "sluice/pipeline/candidate.hpp"

namespace sluice {

// How a pulse over a stage's level can be high with no candidate to show it. A veto cannot rely on such a stage.
struct Omission {
  enum class Kind : std::uint8_t {
    none,
    announced,      // each such pulse goes to HoldsCandidates::tell_omitted_pulses()
    within_frames,  // the frame's highest pulse is always a candidate
    any,
  };

  Kind kind = Kind::none;
  std::string cause;  // as in "pulses are left out under 'top'"

  // The message that refuses this stage as a veto.
  [[nodiscard]] std::string refusal(const std::string& stage) const {
    return "'" + stage + "' cannot serve as a veto: " + cause + "; give the veto a plain threshold of its own";
  }
};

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
  [[nodiscard]] virtual Omission omission() const { return {}; }

  // A listener gets the frame, cell and fields that the pulse's candidate would have had, while it is still held.
  using PulseListener = std::function<void(const Candidate&, std::span<const Number>)>;
  void tell_omitted_pulses(PulseListener listener) { pulse_listeners_.push_back(std::move(listener)); }
  void tell_holds(std::function<void(u64 from, u64 settled_at)> listener) { listener_ = std::move(listener); }

 protected:
  ~HoldsCandidates() = default;

  [[nodiscard]] bool holds_matter() const { return static_cast<bool>(listener_); }
  // If holds matter, it is called whenever held_from() may rise, whether a candidate comes of it or not. The
  // listener then knows what held_from() would have said at any block size.
  void held(u64 from, u64 settled_at) const { listener_(from, settled_at); }
  void announce_omitted(const Candidate& candidate, std::span<const Number> fields) const {
    for (const PulseListener& listener : pulse_listeners_) listener(candidate, fields);
  }

 private:
  std::vector<PulseListener> pulse_listeners_;
  std::function<void(u64, u64)> listener_;
};

}  // namespace sluice
