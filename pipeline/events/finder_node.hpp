// The nodes of stages that find candidates in a stream.
#pragma once

#include "sluice/pipeline/events/candidate_node.hpp"

namespace sluice {

// Marks candidates that lie near masked gaps, adds the stream's column, and is blind where the stream has NaNs.
class FinderNode : public CandidateNode {
 protected:
  FinderNode(const NodeContext& context, const PlannedStage& stage);

  // The stream's frames that a candidate was made from.
  [[nodiscard]] virtual FrameRange frames_behind(const Candidate& candidate, std::span<const Number> fields) const;
  void complete(Candidate& candidate, std::span<Number> fields) override;
  void add_own_blind_spots(const KernelResults& results, bool has_losses) override;

 private:
  const MaskedGaps* gaps_;  // null unless gaps are masked
};

// Joins a Detector's pieces.
class DetectorNode final : public FinderNode {
 public:
  DetectorNode(const NodeContext& context, const PlannedStage& stage) : FinderNode(context, stage) {}

 private:
  void work(const Lane& lane, const KernelResults& results) override;
  // The same as the base class's, less one virtual call for each candidate.
  Number* emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) override;
};

}  // namespace sluice
