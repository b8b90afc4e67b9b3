#pragma once

#include "sluice/kernels/device/crew.hpp"
#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/sink.hpp"
#include "sluice/pipeline/source.hpp"

namespace sluice {

class StageBackend;
struct Plan;

// A block whose candidates have been handed over. Dropped blocks are never tapped.
struct TappedBlock {
  const Block& block;  // its samples are in host memory, until the call returns
  Crew& crew;
  u64 restarts = 0;    // of the source's numbering, before it
  u64 candidates = 0;  // handed over so far: once the sinks have had this many, they have had all that it decides
  std::optional<u64> last_decision{};   // the decision frame of one of its own candidates, if it has any
  const StageBackend* graph = nullptr;  // to ask about this block, unless it was abandoned
};

// Sees the source's frames on the executor's thread. With a live source it must not wait, lock or allocate.
class FrameTap {
 public:
  virtual void tap(const TappedBlock& tapped) = 0;
  // In place of tap(), for each block that was in flight when a stage failed.
  virtual void tap_abandoned(const TappedBlock& /*tapped*/) {}
  // Comes between the blocks before a change and those after it. The change lasts as long as the run.
  virtual void note(const Change& /*change*/) {}
  // If not, it may be given blocks that have none.
  [[nodiscard]] virtual bool reads_samples() const { return true; }

 protected:
  ~FrameTap() = default;
};

// A sink that keeps raw frames.
class FrameSink : public FrameTap {
 public:
  // After plan(), once the rest is free of mistakes. Returns the memory that open() will allocate.
  virtual u64 plan_frames(const Plan& plan, Checker& check) = 0;

 protected:
  ~FrameSink() = default;
};

// A request from outside for the source frames [first, first + frames). With no `first`, the latest.
struct DumpRequest {
  std::optional<u64> first;
  std::optional<u64> frames;
};

class FrameHolder : public FrameSink {
 public:
  // On any thread, from open() until it is destroyed. Returns a JSON object that says what was written, or throws an
  // InputError that says why not.
  virtual std::string dump(const DumpRequest& request) = 0;

 protected:
  ~FrameHolder() = default;
};

}  // namespace sluice
