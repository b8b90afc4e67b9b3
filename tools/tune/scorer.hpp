// Counts the background and the signals that each point of a sweep would pass, as the candidates come.
#pragma once

#include "sluice/pipeline/control/report.hpp"
#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/tools/tune/blank_frames.hpp"
#include "sluice/tools/tune/frontier.hpp"
#include "sluice/tools/tune/results.hpp"
#include "sluice/tools/tune/signals.hpp"
#include "sluice/tools/tune/tally.hpp"

namespace sluice::tune {

struct BackgroundOptions {
  std::optional<Counted> counted;
  std::optional<Rate> frame_rate;
  std::vector<NamedRange> ranges;
};

// One pipeline within a shared graph. It stands for several points if one of its detectors sweeps their levels.
struct Variant {
  std::vector<size_t> points;  // loosest first
  std::vector<size_t> stages;  // places in the graph
  std::vector<std::string> names;
  std::optional<LevelSweep> sweep;
  size_t swept_stage = 0;
  bool reads_signal = false;
};

// The sink of a shared graph. It counts each variant's candidates at each of its levels.
class Scorer final : public Sink, public FrameTap {
 public:
  // `injector` is the stage's place in the graph, if signals are injected.
  Scorer(std::vector<Variant> variants, const BackgroundOptions& background, const SignalOptions& signal,
         std::optional<size_t> injector);

  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}
  [[nodiscard]] FrameTap* frame_tap() override { return this; }
  u64 plan_frames(const Plan& plan, Checker& check) override;
  void open(const Catalog& /*catalog*/, Control& /*control*/) override {}
  void tap(const TappedBlock& tapped) override;
  [[nodiscard]] bool reads_samples() const override { return false; }
  void write(const CandidateBatch& batch) override;
  void finish(u64 decided_before) override;
  [[nodiscard]] SinkReport report() const override { return {"tune"}; }

  // Whether a rate is of frames that fire, and not of candidates. Known after planning.
  [[nodiscard]] bool counts_frames() const { return counted_ == Counted::frames; }
  // Whether counts can become rates in Hz. Known after planning.
  [[nodiscard]] bool knows_rate() const { return frame_seconds_.has_value(); }
  // After the run. Returns any warning.
  std::string fill_in(const Report& report, std::vector<PointCounts>& results) const;

 private:
  struct Score {
    Variant variant;
    LevelCounts passes;
    std::vector<LevelCounts> binned;
    OnceEach items;
    OnceEach::Count count;
  };

  // Indices [first, end) along one axis.
  struct Cut {
    u64 stride;
    const Axis* axis;
    u64 first;
    u64 end;
  };

  struct StageScores {
    std::vector<Score*> scores;
    std::vector<Cut> cuts;
    std::map<u128, u64> line_sets;  // a menu's accepts
  };

  struct Segment {
    Position first;
    u64 frames;
  };

  void plan_exposure(const StreamInfo& source);
  void plan_score(Score& score, const Plan& plan);
  void plan_cuts(size_t stage);
  void score_background(const Candidate& candidate, const Number* fields, u64 restarts);
  void score_signal(const Candidate& candidate, const Number* fields, u64 restarts);
  static LevelRange levels_of(const Variant& variant, const Candidate& candidate, const Number* fields);
  [[nodiscard]] SignalTotals count_signals() const;
  [[nodiscard]] std::vector<std::shared_ptr<const Overlaps>> overlaps_of(const Variant& variant) const;

  const BackgroundOptions& background_;
  const SignalOptions& signal_options_;
  std::optional<size_t> injector_;
  std::vector<Score> scores_;

  Catalog catalog_;
  std::vector<StageScores> stages_;
  Counted counted_{};
  std::optional<double> frame_seconds_;  // of live time
  std::unique_ptr<Signals> signals_;
  std::vector<u64> found_;
  std::optional<Frontier> frontier_;
  u64 candidates_ = 0;
  BlankFrames blank_frames_;
  std::vector<Segment> segments_;  // the executor's, until the end
};

}  // namespace sluice::tune
