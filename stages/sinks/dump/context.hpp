// Works out how many frames a dump needs around a candidate.
#pragma once

#include "sluice/pipeline/stage.hpp"
#include "sluice/stages/sinks/dump/dump.hpp"

namespace sluice {
struct Plan;
}

namespace sluice::dumps {

// The source frames that one stage's candidates rest on: all that the stages before it looked at. A search of just
// those frames finds the candidate again.
class Context {
 public:
  // For each stage of the catalog.
  static std::vector<Context> of_stages(const Plan& plan);

  // Widens the source frames that a candidate covers to all that it rests on.
  [[nodiscard]] Extent around(Extent own) const;
  // The source frames of a cluster's members, or of the pulses behind a decision. Otherwise the candidate's own frame.
  [[nodiscard]] Extent members_of(const Schema& schema, u64 frame, std::span<const Number> fields) const;
  // The most that around() adds.
  [[nodiscard]] u64 most_before() const;
  [[nodiscard]] u64 most_after() const;
  // The source frames of the longest span that its candidates wait for, which may be kUnbounded, or 0.
  [[nodiscard]] u64 span() const { return span_; }

 private:
  // A detector, and the transforms from it back to the source.
  struct Chain {
    u64 stride = 1;  // source frames in one that the detector reads
    std::vector<Reach> reaches;
  };

  void add(const Context& input);
  void add_span(u64 source_frames);

  std::map<u32, Chain> chains_;  // by the detector's number
  u64 stream_frames_ = kUnbounded;
  u64 span_ = 0;
  std::optional<size_t> start_field_;  // a cluster's or a group's, which `end` follows
  u64 margin_ = 0;                     // in which a group is seen to have no further hit
  std::optional<size_t> pulses_field_;
  u64 side_history_ = 0;  // that side inputs add before a chain. Its reaches' delays cover what they add after it
  // A dump begins at a multiple of this, so that its sums and spans are whole however its frames are numbered.
  u64 grid_ = 1;
};

}  // namespace sluice::dumps
