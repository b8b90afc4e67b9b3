// The backend of a collector whose ranks share one input.
#pragma once

#include "sluice/pipeline/spans/span_cutter.hpp"
#include "sluice/tools/farm/remote_backend.hpp"

namespace sluice::farm {

// Joins what ranks found in one stream. To the ordered parts that is only another block size, so the result is the
// same as one process's.
class ResultsBackend : public RemoteBackend {
 public:
  ResultsBackend(const Plan& plan, Control& control);

  std::unique_ptr<CandidateNode> make_node(const NodeContext& context, size_t index) final;
  [[nodiscard]] std::map<std::string, double> figures_of(size_t index) final;
  [[nodiscard]] std::map<std::string, bool> flags_of(size_t index) const final;
  u64 read_nan_count() final { return nans_; }
  [[nodiscard]] u64 blind_frames() const final { return blind_frames_; }

 protected:
  // Nothing, if it was lost.
  virtual std::optional<PartialResults> take_results(const Task& task) = 0;

 private:
  // Emits what a rank's stepper did.
  class ReplayedSpans final : public SpanCutter {
   public:
    ReplayedSpans(const Plan& plan, const PlannedStage& stage, Control& control);
    void read_from(const StageResults& results);

   private:
    bool search_span(const Window& span, Emitter& out) override;

    size_t field_count_;
    std::span<const SpanFinding> findings_;
    std::span<const Number> fields_;
  };

  bool work_off(const Task& task, Lane& lane, OrderedStages& ordered) final;
  // The lane that ends a segment before frames that were lost.
  [[nodiscard]] Lane break_before(const Task& lost) const;

  std::map<size_t, ReplayedSpans> spans_;  // by the stage's place in the plan

  std::vector<StageCounts> counts_;
  u64 nans_ = 0;
  u64 blind_frames_ = 0;
};

}  // namespace sluice::farm
