// How the planner and the engine bring `group` together with the stage whose hits it reads.
#pragma once

#include "sluice/pipeline/combiner.hpp"

namespace sluice {

struct GroupRule;
struct GroupSummary;

// A sifter that goes through its input's candidates in the order of their starts, and so must know of those that are
// still open.
class Grouper : public Sifter {
 public:
  struct Input {
    Feed feed;
    u64 delay = 0;          // the most frames by which a candidate is late without being held
    bool has_runs = false;  // whether they are a threshold's runs along time
    Polarity polarity{};    // that their detector looks for
  };

  Grouper* as_grouper() final { return this; }
  // It precedes plan().
  virtual void connect(const Input& input) = 0;
  // The input held its frames from `from` on, until `settled_at`.
  virtual void note_hold(u64 from, u64 settled_at) = 0;
  // Precedes each settle(): the earliest frame that the input still holds, or kUnbounded.
  virtual void note_open_hold(u64 from) = 0;

  // The rest serves a detector that forms the groups inside each block on its own device.

  // Null if its kernels could not follow the rule, or only slowly.
  [[nodiscard]] virtual const GroupRule* rule_for_blocks() const = 0;
  // See Links::pairs.
  [[nodiscard]] virtual std::span<const u32> pair_table() const = 0;
  virtual void take_group(const GroupSummary& group, const FrameLabel& label) = 0;
};

}  // namespace sluice
