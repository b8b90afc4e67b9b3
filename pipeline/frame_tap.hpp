// How a sink or a preview sees the source's frames.
#pragma once

#include "sluice/kernels/device/crew.hpp"
#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/sink.hpp"
#include "sluice/pipeline/source.hpp"

namespace sluice {

class OrderedStages;
struct Plan;

// A block whose candidates have been handed over. Dropped blocks are never tapped.
struct TappedBlock {
  const Block& block;  // its samples are in host memory, until the call returns
  Crew& crew;
  u64 restarts = 0;    // of the source's numbering, before it
  u64 candidates = 0;  // handed over so far: once the sinks have had this many, they have had all that it decides
  std::optional<u64> last_decision{};     // the decision frame of one of its own candidates, if it has any
  const OrderedStages* stages = nullptr;  // to ask about this block, unless it was abandoned
};

// A burst's track through the band.
struct Sweep {
  double mjd = 0;  // of its arrival at `megahertz`
  double dm = 0;
  std::optional<double> megahertz;  // by default the top of the band
  double margin_seconds = 0.1;      // before it and after
};

// A request from outside for the source frames [first, first + frames). With no `first`, the latest.
struct DumpRequest {
  std::optional<u64> first;
  std::optional<u64> frames;
  std::optional<Sweep> sweep{};  // in place of both
};

// Sees the source's frames on the executor's thread. With a live source it must not wait, lock or allocate.
class FrameTap {
 public:
  // For a sink's tap, after Sink::plan() and once blocks are sized. Returns the memory that open() will allocate.
  virtual u64 plan_frames(const Plan& /*plan*/, Checker& /*check*/) { return 0; }
  virtual void tap(const TappedBlock& tapped) = 0;
  // Follows every lane, those of a break too, and comes before its block's tap().
  virtual void note_lane(const OrderedStages& /*stages*/) {}
  // In place of tap(), for each block that was in flight when a stage failed.
  virtual void tap_abandoned(const TappedBlock& /*tapped*/) {}
  // Comes between the blocks before a change and those after it. The change lasts as long as the run.
  virtual void note(const Change& /*change*/) {}
  // A tap that does not may be given blocks that have no samples.
  [[nodiscard]] virtual bool reads_samples() const { return true; }
  // A tap that holds recent frames writes those requested, on any thread, and returns a JSON object that says what it
  // wrote. It throws an InputError if it cannot.
  virtual std::optional<std::string> dump(const DumpRequest& /*request*/) { return std::nullopt; }

 protected:
  ~FrameTap() = default;
};

}  // namespace sluice
