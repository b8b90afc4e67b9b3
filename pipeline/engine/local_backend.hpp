#pragma once

#include "sluice/pipeline/engine/parallel_stages.hpp"
#include "sluice/pipeline/events/ordered_stages.hpp"

namespace sluice {

// Both parts of every stage, in this process.
class LocalBackend final : public StageBackend {
 public:
  LocalBackend(const Plan& plan, Outbox& outbox, SpanNotes& notes, Control& control);

  [[nodiscard]] bool idle() const override { return parallel_.idle(); }
  [[nodiscard]] bool has_free_lane() override { return parallel_.has_free_lane(); }
  [[nodiscard]] bool oldest_is_done() override { return parallel_.oldest_is_done(); }
  void look_for_trouble() override { parallel_.look_for_trouble(); }
  [[nodiscard]] Front front() const override { return parallel_.front(); }

  void launch(Block& block) override { parallel_.launch(block); }
  bool launch(const Break& cause) override { return parallel_.launch(cause); }
  u64 launch_masked(u64 frames) override { return parallel_.launch_masked(frames); }
  Retired retire() override;

  [[nodiscard]] std::optional<Duration> time_of(size_t index) const override;
  [[nodiscard]] u64 held_since(size_t index) const override { return ordered_.part_of(index).held_since(); }
  [[nodiscard]] Crew& crew() override { return parallel_.crew(); }

  void adopt(size_t index, const PlannedStage& twin) override { parallel_.adopt(index, twin); }
  void keep(Archive& state) override;
  [[nodiscard]] u64 frames_cut_short() const override { return ordered_.frames_cut_short(); }

  [[nodiscard]] std::optional<double> frames_searched() const override;
  [[nodiscard]] u64 candidates_of(size_t index) const override { return ordered_.candidates_of(index); }

  [[nodiscard]] std::map<std::string, double> figures_of(size_t index) override {
    return plan_.stages[index].stage->figures(parallel_.read_tallies(index));
  }
  [[nodiscard]] std::map<std::string, bool> flags_of(size_t index) const override {
    return plan_.stages[index].stage->flags();
  }
  u64 read_nan_count() override { return parallel_.read_nan_count(); }
  [[nodiscard]] u64 partly_searched() const override { return parallel_.blind_frames() + frames_cut_short(); }
  void warn_of_omissions() override { ordered_.warn_of_omissions(); }

 private:
  const Plan& plan_;
  ParallelStages parallel_;
  OrderedStages ordered_;
};

}  // namespace sluice
