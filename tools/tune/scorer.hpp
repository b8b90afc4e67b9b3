// Counts the background and the signals that each point of a sweep would pass, as the candidates come.
#pragma once

#include "sluice/pipeline/control/report.hpp"
#include "sluice/tools/tune/live_frames.hpp"
#include "sluice/tools/tune/results.hpp"
#include "sluice/tools/tune/signal_kinds.hpp"
#include "sluice/tools/tune/tally.hpp"
#include "sluice/tools/tune/watermark.hpp"
#include "sluice/tools/tune/weights.hpp"

namespace sluice::tune {

// Bare ends are indices, and ends with a unit are coordinates.
inline std::pair<u64, u64> indices_in(const NamedRange& range, const Axis& axis) {
  for (const Quantity& typed : {range.low, range.high}) {
    if (std::isfinite(typed.number)) refuse_unless_index(typed, axis, "--range");
  }
  u64 first = kUnbounded;
  u64 end = 0;
  const std::optional<Coordinate> coordinate =
      range.low.unit.empty() ? Coordinate{} : axis.coordinate_in(range.low.unit);
  if (!coordinate)
    throw InputError({"--range"}, fmt::format("axis '{}' has no coordinate in {}", axis.name, range.low.unit));
  const long double extent =
      std::abs(coordinate->at(axis.first_index + axis.length - 1) - coordinate->at(axis.first_index));
  const long double slack = 1e-9L * std::min(range.high.number - range.low.number, extent);
  for (u64 index = axis.first_index; index < axis.first_index + axis.length; ++index) {
    const long double place = coordinate->at(index) + slack;
    if (place < range.low.number || place >= range.high.number) continue;
    first = std::min(first, index);
    end = index + 1;
  }
  if (end == 0) throw InputError({"--range"}, fmt::format("no position on axis '{}' lies in it", axis.name));
  return {first, end};
}

// One pipeline within a shared graph. It stands for several points if one of its detectors sweeps their levels.
struct Variant {
  std::vector<size_t> points;  // loosest first
  std::vector<size_t> stages;  // places in the graph
  std::vector<std::string> names;
  std::optional<LevelSweep> sweep;
  size_t swept_stage = 0;
  bool reads_signal = false;

  // The places in `points` at which this candidate would be reported.
  [[nodiscard]] LevelRange levels_of(const Candidate& candidate, const Number* fields) const {
    return sweep && candidate.stage == swept_stage ? sweep->levels_of(fields)
                                                   : LevelRange{0, static_cast<u32>(points.size())};
  }
};

// The sink of a shared graph. It counts each variant's candidates at each of its levels.
class Scorer final : public Sink, public FrameTap {
 public:
  // If signals are injected, the stage that does so is the graph's first.
  Scorer(std::vector<Variant> variants, const BackgroundOptions& background, const SignalOptions& signal,
         const Weights& weights, bool injects)
      : background_(background), signal_options_(signal), weights_(weights), injects_(injects) {
    for (Variant& variant : variants) {
      const size_t levels = variant.points.size();
      scores_.push_back({std::move(variant), LevelCounts(levels), {}, {}});
    }
  }

  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}
  [[nodiscard]] FrameTap* frame_tap() override { return this; }
  u64 plan_frames(const Plan& plan, Checker& /*check*/) override {
    catalog_ = plan.catalog;
    stages_.resize(catalog_.size());
    watermark_.emplace(plan);
    live_.emplace(plan.source_info);
    weights_.check_length(plan.source_info.stream.frames());
    if (injects_) {
      signals_ =
          std::make_unique<InjectedSignals>(signal_options_, static_cast<const Inject&>(*plan.numbered(0).stage));
    } else if (scores_[0].variant.reads_signal) {
      signals_ = std::make_unique<FileSignals>(signal_options_, plan.source_info.stream.axes[0]);
    }
    if (!scores_[0].variant.reads_signal) plan_exposure(plan.source_info.stream);
    for (Score& score : scores_) plan_score(score, plan);
    return 0;
  }

  void open(const Catalog& /*catalog*/, Control& /*control*/) override {}
  void tap(const TappedBlock& tapped) override {
    live_->add(tapped.block);
    watermark_->advance(tapped);
  }
  [[nodiscard]] bool reads_samples() const override { return false; }
  void write(const CandidateBatch& batch) override {
    for (const Candidate& candidate : batch.candidates) {
      const Number* fields = batch.fields.data() + candidate.first_field;
      stages_[candidate.stage].scores[0]->variant.reads_signal ? score_signal(candidate, fields, batch.restarts)
                                                               : score_background(candidate, fields, batch.restarts);
    }
    const Position open = watermark_->after(candidates_ += batch.candidates.size());
    for (Score& score : scores_) {
      const u64 item = score.variant.reads_signal ? signals_->first_matched_from(open.frame) : open.frame;
      score.items.may_settle({open.restarts, item});
    }
  }

  void finish(u64 /*decided_before*/) override {
    for (Score& score : scores_) score.items.finish();
  }

  [[nodiscard]] SinkReport report() const override { return {"tune"}; }

  // Whether a rate is of frames that fire, and not of candidates. Known after planning.
  [[nodiscard]] bool counts_frames() const { return counted_ == Counted::frames; }
  // Whether counts can become rates in Hz. Known after planning.
  [[nodiscard]] bool knows_rate() const { return frame_seconds_.has_value(); }
  // After the run. Returns any warning.
  std::string fill_in(const Report& report, std::vector<PointResult>& results) const {
    live_->refuse_if_hidden(report.nan_samples);
    PointResult totals;
    for (const Score& score : scores_) {
      Tally frames;
      for (const auto& stretch : live_->stretches(score.searched)) {
        if (stretch.restarts != 0 && weights_.are_given())
          weights_.refuse("the frames' numbers begin again, so it is ambiguous");
        frames += weights_.of(stretch.first, stretch.end);
      }
      if (frames.sum == 0)
        throw InputError(fmt::format("the {} has no frames that are searched",
                                     score.variant.reads_signal ? "signal" : "background"));
      if (score.variant.reads_signal) totals = count_signals(score.searched);
      score.variant.reads_signal ? fill_in_signal(score, totals, results)
                                 : fill_in_background(score, report, frames, results);
    }
    u64 covered = 0;
    for (const auto& stretch : live_->stretches()) {
      const SignalRange range = signals_ ? signals_->within(stretch.first, stretch.end) : SignalRange{};
      covered += range.end - range.begin;
    }
    if (covered >= totals.signals.count) return "";
    return fmt::format("{} of the {} signals of the truth lie where there are no frames, and count as missed",
                       totals.signals.count - covered, totals.signals.count);
  }

 private:
  struct Score {
    Variant variant;
    LevelCounts passes;
    std::vector<LevelCounts> binned;
    DistinctCounter items;
    SearchedPart searched{};
    std::optional<double> frame_seconds{};  // of live time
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

  void plan_exposure(const StreamInfo& source) {
    const bool has_records = source.has_axis("sample");
    const bool holds_events = background_.frame_rate || (!has_records && !source.frame_seconds());
    counted_ = background_.counted.value_or(holds_events ? Counted::frames : Counted::candidates);
    frame_seconds_ = background_.frame_rate ? 1 / background_.frame_rate->hertz : source.frame_seconds();
    if (!has_records || counted_ == Counted::frames || background_.frame_rate) return;
    counts_records_ = true;
    frame_seconds_ = seconds_in(source.axes[source.find_axis("sample")]);
  }

  [[nodiscard]] std::optional<double> seconds_in(const Axis& record) const {
    const auto range = std::ranges::find(background_.ranges, record.name, &NamedRange::name);
    const auto [first, end] =
        range == background_.ranges.end() ? std::pair(u64{0}, record.length) : indices_in(*range, record);
    const std::optional<Coordinate> seconds = record.coordinate_in("s");
    if (!seconds || !seconds->table.empty()) return std::nullopt;
    return static_cast<double>(end - first) * std::abs(seconds->step);
  }

  void plan_score(Score& score, const Plan& plan) {
    Variant& variant = score.variant;
    std::vector<const Schema*> published;
    for (const size_t stage : variant.stages) {
      if (!catalog_[stage].published) continue;
      const SearchedPart searched = SearchedPart::of(plan, static_cast<u32>(stage));
      if (published.empty()) score.searched = searched;
      score.searched.join(searched);
      published.push_back(&catalog_[stage]);
      if (!variant.reads_signal && stages_[stage].scores.empty()) plan_cuts(stage);
      stages_[stage].scores.push_back(&score);
    }
    if (published.empty())
      throw InputError("no stage of the pipeline publishes candidates, so there is nothing to count");
    score.frame_seconds =
        counts_records_ && score.searched.record ? seconds_in(*score.searched.record) : frame_seconds_;
    if (variant.sweep) {
      const PlannedStage& stage = plan.numbered(static_cast<u32>(variant.swept_stage));
      variant.sweep->plan(plan.edges[stage.absorbed.empty() ? stage.input : stage.absorbed.back().output].stream,
                          catalog_[stage.number]);
    }
    if (variant.reads_signal) {
      signals_->check_tolerances(published);
      score.binned.assign(saturating_sub(signals_->bin_edges().size(), 1), score.passes);
    }
    score.items.count = [this, &score](u64 item, LevelRange range) {
      const Tally weight = score.variant.reads_signal ? weight_of_signal(item) : weights_.of(item);
      score.passes.add(range, weight);
      if (const std::optional<size_t> bin = score.binned.empty() ? std::nullopt : signals_->bin_of(item))
        score.binned[*bin].add(range, weight);
    };
  }

  void plan_cuts(size_t stage) {
    const Schema& schema = catalog_[stage];
    for (const NamedRange& range : background_.ranges) {
      const auto axis = std::ranges::find(schema.axes.begin() + 1, schema.axes.end(), range.name, &Axis::name);
      if (axis == schema.axes.end())
        throw InputError({"--range"},
                         fmt::format("the candidates of '{}' have no frame axis '{}'", schema.stage, range.name));
      u64 stride = 1;
      for (auto later = axis + 1; later != schema.axes.end(); ++later) stride *= later->length;
      const auto [first, end] = indices_in(range, *axis);
      stages_[stage].cuts.push_back({stride, &*axis, first, end});
    }
  }

  void score_background(const Candidate& candidate, const Number* fields, u64 restarts) {
    StageScores& stage = stages_[candidate.stage];
    const Schema& schema = catalog_[candidate.stage];
    for (const Cut& cut : stage.cuts) {
      const u64 index = cut.axis->first_index + (candidate.cell / cut.stride % cut.axis->length);
      if (index < cut.first || index >= cut.end) return;
    }
    if (!schema.fields.back().flags.empty())
      ++stage.line_sets[static_cast<u128>(fields[schema.fields.size() - 1].integer)];
    for (Score* score : stage.scores) {
      const LevelRange range = score->variant.levels_of(candidate, fields);
      if (range.empty()) continue;
      const u64 frame = saturating_mul(candidate.frame, schema.stride);
      counted_ == Counted::candidates ? score->passes.add(range, weights_.of(frame))
                                      : score->items.add({restarts, frame}, range);
    }
  }

  void score_signal(const Candidate& candidate, const Number* fields, u64 restarts) {
    if (restarts != 0 && signals_->listed())
      throw std::runtime_error("the signal's frame numbers begin again, so its truth is ambiguous");
    signals_->match(catalog_[candidate.stage], candidate, found_);
    for (Score* score : stages_[candidate.stage].scores) {
      const LevelRange range = score->variant.levels_of(candidate, fields);
      for (const u64 signal : found_) {
        if (!range.empty() && signals_->lies_in(score->searched.record, signal))
          score->items.add({restarts, signal}, range);
      }
    }
  }

  [[nodiscard]] Tally weight_of_signal(u64 signal) const {
    return weights_.of(weights_.are_given() ? signals_->frame_of(signal) : 0);
  }

  // Only `signals` and `bins` are filled in.
  [[nodiscard]] PointResult count_signals(const SearchedPart& searched) const {
    PointResult totals;
    const std::vector<double>& edges = signals_->bin_edges();
    for (size_t bin = 0; bin + 1 < edges.size(); ++bin) totals.bins.push_back({edges[bin], edges[bin + 1]});
    const auto count = [&](SignalRange range) {
      for (u64 signal = range.begin; signal < range.end; ++signal) {
        if (!signals_->lies_in(searched.record, signal)) continue;
        const Tally weight = weight_of_signal(signal);
        totals.signals += weight;
        const std::optional<size_t> index = signals_->bin_of(signal);
        if (!index) continue;
        Bin& bin = totals.bins[*index];
        bin.signals += weight;
        if (weight.sum > 0) bin.mean += (signals_->quantity_of(signal) - bin.mean) * weight.sum / bin.signals.sum;
      }
    };
    if (signals_->listed()) {
      count({0, *signals_->listed()});
    } else {
      for (const auto& stretch : live_->stretches(searched)) count(signals_->within(stretch.first, stretch.end));
    }
    if (totals.signals.count == 0) {
      throw InputError(injects_ ? "the background is too short to hold an injected signal"
                                : "the signal has none of the events that --where keeps");
    }
    return totals;
  }

  [[nodiscard]] std::vector<Overlaps> overlaps_of(const Variant& variant) const {
    std::vector<Overlaps> menus;
    for (size_t index = 0; index < variant.stages.size(); ++index) {
      const Schema& schema = catalog_[variant.stages[index]];
      if (!schema.published || schema.fields.back().flags.empty()) continue;
      const std::vector<std::string>& lines = schema.fields.back().flags;
      Overlaps overlaps{variant.names[index], lines, std::vector(lines.size(), std::vector<u64>(lines.size()))};
      for (const auto& [set, accepts] : stages_[variant.stages[index]].line_sets) {
        for (size_t pair = 0; pair < lines.size() * lines.size(); ++pair) {
          const size_t row = pair / lines.size();
          const size_t column = pair % lines.size();
          if (((set >> row) & (set >> column) & 1U) != 0) overlaps.both[row][column] += accepts;
        }
      }
      menus.push_back(std::move(overlaps));
    }
    return menus;
  }

  void fill_in_background(const Score& score, const Report& report, const Tally& frames,
                          std::vector<PointResult>& results) const {
    const auto overlaps = std::make_shared<const std::vector<Overlaps>>(overlaps_of(score.variant));
    double dead = 0;  // as in a run's report, the frames of the menu that has most
    for (const size_t stage : score.variant.stages) dead = std::max(dead, report.stages[stage].dead_frames.value_or(0));
    for (size_t level = 0; const Tally& passes : score.passes.totals()) {
      PointResult& result = results[score.variant.points[level++]];
      result.counted = counted_;
      result.frames = frames;
      if (score.frame_seconds) result.seconds = static_cast<double>(frames.count) * *score.frame_seconds;
      result.background = passes;
      result.live_fraction = 1 - (dead / static_cast<double>(frames.count));
      result.overlaps = overlaps;
    }
  }

  // A candidate beside a gap may match a signal that fell into it, so the counts are capped.
  static void fill_in_signal(const Score& score, const PointResult& totals, std::vector<PointResult>& results) {
    for (size_t level = 0; const Tally& passes : score.passes.totals()) {
      PointResult& result = results[score.variant.points[level++]];
      result.signals = totals.signals;
      result.found = passes.at_most(totals.signals);
      result.bins = totals.bins;
    }
    for (size_t bin = 0; bin < score.binned.size(); ++bin) {
      for (size_t level = 0; const Tally& passes : score.binned[bin].totals())
        results[score.variant.points[level++]].bins[bin].found = passes.at_most(totals.bins[bin].signals);
    }
  }

  const BackgroundOptions& background_;
  const SignalOptions& signal_options_;
  const Weights& weights_;  // of this pass's frames
  bool injects_;
  std::vector<Score> scores_;

  Catalog catalog_;
  std::vector<StageScores> stages_;
  Counted counted_{};
  std::optional<double> frame_seconds_;  // of the source
  bool counts_records_ = false;          // whose samples are the only live time
  std::unique_ptr<Signals> signals_;
  std::vector<u64> found_;
  std::optional<SinkWatermark> watermark_;
  u64 candidates_ = 0;
  std::optional<LiveFrames> live_;  // the executor's, until the end
};

}  // namespace sluice::tune
