#include "sluice/tools/tune/scorer.hpp"

#include <fmt/format.h>

#include <cmath>

namespace sluice::tune {
namespace {

// Bare ends are indices, and ends with a unit are coordinates.
std::pair<u64, u64> indices_in(const NamedRange& range, const Axis& axis) {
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

// As in a run's report, those of the menu that has most.
double dead_frames_of(const Variant& variant, const Report& report) {
  double most = 0;
  for (const size_t stage : variant.stages) most = std::max(most, report.stages[stage].dead_frames.value_or(0));
  return most;
}

}  // namespace

Scorer::Scorer(std::vector<Variant> variants, const BackgroundOptions& background, const SignalOptions& signal,
               std::optional<size_t> injector)
    : background_(background), signal_options_(signal), injector_(injector) {
  for (Variant& variant : variants) {
    const size_t levels = variant.points.size();
    scores_.push_back({std::move(variant), LevelCounts(levels), {}, {}, {}});
  }
}

void Scorer::plan_exposure(const StreamInfo& source) {
  const bool has_records = source.has_axis("sample");
  const bool holds_events = background_.frame_rate || (!has_records && !source.frame_seconds());
  counted_ = background_.counted.value_or(holds_events ? Counted::frames : Counted::candidates);
  frame_seconds_ = background_.frame_rate ? 1 / background_.frame_rate->hertz : source.frame_seconds();
  if (!has_records || counted_ == Counted::frames || background_.frame_rate) return;
  const Axis& record = source.axes[source.find_axis("sample")];
  const auto range = std::ranges::find(background_.ranges, record.name, &NamedRange::name);
  const auto [first, end] =
      range == background_.ranges.end() ? std::pair(u64{0}, record.length) : indices_in(*range, record);
  const std::optional<Coordinate> seconds = record.coordinate_in("s");
  frame_seconds_.reset();
  if (seconds && seconds->table.empty()) frame_seconds_ = static_cast<double>(end - first) * std::abs(seconds->step);
}

void Scorer::plan_cuts(size_t stage) {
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

void Scorer::plan_score(Score& score, const Plan& plan) {
  Variant& variant = score.variant;
  std::vector<const Schema*> published;
  for (const size_t stage : variant.stages) {
    if (!catalog_[stage].published) continue;
    published.push_back(&catalog_[stage]);
    if (!variant.reads_signal && stages_[stage].scores.empty()) plan_cuts(stage);
    stages_[stage].scores.push_back(&score);
  }
  if (published.empty())
    throw InputError("no stage of the pipeline publishes candidates, so there is nothing to count");
  if (variant.sweep) {
    const PlannedStage& stage = plan.numbered(static_cast<u32>(variant.swept_stage));
    variant.sweep->plan(plan.edges[stage.absorbed.empty() ? stage.input : stage.absorbed.back().output].stream,
                        catalog_[stage.number]);
  }
  if (variant.reads_signal) {
    signals_->check_tolerances(published);
    score.binned.assign(saturating_sub(signals_->bin_edges().size(), 1), score.passes);
  }
  score.count = [this, &score](u64 item, LevelRange range) {
    score.passes.add(range);
    if (const std::optional<size_t> bin = score.binned.empty() ? std::nullopt : signals_->bin_of(item))
      score.binned[*bin].add(range);
  };
}

u64 Scorer::plan_frames(const Plan& plan, Checker& /*check*/) {
  catalog_ = plan.catalog;
  stages_.resize(catalog_.size());
  frontier_.emplace(plan);
  blank_frames_ = BlankFrames(plan.source_info);
  if (injector_) {
    signals_ = Signals::injected(signal_options_,
                                 static_cast<const Inject&>(*plan.numbered(static_cast<u32>(*injector_)).stage));
  } else if (scores_[0].variant.reads_signal) {
    signals_ = Signals::in_file(signal_options_, plan.source_info.stream);
  }
  if (!scores_[0].variant.reads_signal) plan_exposure(plan.source_info.stream);
  for (Score& score : scores_) plan_score(score, plan);
  return 0;
}

void Scorer::tap(const TappedBlock& tapped) {
  for (u64 done = 0; done < tapped.block.frames;) {
    const Position first{tapped.block.restarts, tapped.block.first + done};
    const auto [frames, is_blank] = blank_frames_.run_from(tapped.block, done);
    done += frames;
    if (is_blank) continue;
    if (segments_.empty() ||
        first != Position{segments_.back().first.restarts, segments_.back().first.frame + segments_.back().frames})
      segments_.push_back({first, 0});
    segments_.back().frames += frames;
  }
  frontier_->advance(tapped);
}

LevelRange Scorer::levels_of(const Variant& variant, const Candidate& candidate, const Number* fields) {
  if (variant.sweep && candidate.stage == variant.swept_stage) return variant.sweep->levels_of(fields);
  return {0, static_cast<u32>(variant.points.size())};
}

void Scorer::score_background(const Candidate& candidate, const Number* fields, u64 restarts) {
  StageScores& stage = stages_[candidate.stage];
  const Schema& schema = catalog_[candidate.stage];
  for (const Cut& cut : stage.cuts) {
    const u64 index = cut.axis->first_index + (candidate.cell / cut.stride % cut.axis->length);
    if (index < cut.first || index >= cut.end) return;
  }
  if (!schema.fields.back().flags.empty())
    ++stage.line_sets[static_cast<u128>(fields[schema.fields.size() - 1].integer)];
  for (Score* score : stage.scores) {
    const LevelRange range = levels_of(score->variant, candidate, fields);
    if (range.empty()) continue;
    counted_ == Counted::candidates
        ? score->passes.add(range)
        : score->items.add({restarts, saturating_mul(candidate.frame, schema.stride)}, range);
  }
}

void Scorer::score_signal(const Candidate& candidate, const Number* fields, u64 restarts) {
  if (restarts != 0 && signals_->listed())
    throw std::runtime_error("the signal's frame numbers begin again, so its truth is ambiguous");
  signals_->match(catalog_[candidate.stage], candidate, found_);
  for (Score* score : stages_[candidate.stage].scores) {
    const LevelRange range = levels_of(score->variant, candidate, fields);
    for (const u64 signal : found_) {
      if (!range.empty()) score->items.add({restarts, signal}, range);
    }
  }
}

void Scorer::write(const CandidateBatch& batch) {
  for (const Candidate& candidate : batch.candidates) {
    const Number* fields = batch.fields.data() + candidate.first_field;
    stages_[candidate.stage].scores[0]->variant.reads_signal ? score_signal(candidate, fields, batch.restarts)
                                                             : score_background(candidate, fields, batch.restarts);
  }
  const Position open = frontier_->after(candidates_ += batch.candidates.size());
  for (Score& score : scores_) {
    const u64 item = score.variant.reads_signal ? signals_->first_matched_from(open.frame) : open.frame;
    score.items.may_settle({open.restarts, item}, score.count);
  }
}

void Scorer::finish(u64 /*decided_before*/) {
  for (Score& score : scores_) score.items.finish(score.count);
}

SignalTotals Scorer::count_signals() const {
  SignalTotals totals;
  const std::vector<double>& edges = signals_->bin_edges();
  for (size_t bin = 0; bin + 1 < edges.size(); ++bin) totals.bins.push_back({edges[bin], edges[bin + 1]});
  const auto count = [&](SignalRange range) {
    totals.signals += range.end - range.begin;
    for (u64 signal = range.begin; !edges.empty() && signal < range.end; ++signal) {
      const std::optional<size_t> index = signals_->bin_of(signal);
      if (!index) continue;
      Bin& bin = totals.bins[*index];
      bin.mean += (signals_->quantity_of(signal) - bin.mean) / static_cast<double>(++bin.signals);
    }
  };
  if (signals_->listed()) count({0, *signals_->listed()});
  for (const Segment& segment : signals_->listed() ? std::span<const Segment>() : segments_)
    count(signals_->within(segment.first.frame, segment.first.frame + segment.frames));
  return totals;
}

std::vector<std::shared_ptr<const Overlaps>> Scorer::overlaps_of(const Variant& variant) const {
  std::vector<std::shared_ptr<const Overlaps>> menus;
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
    menus.push_back(std::make_shared<Overlaps>(std::move(overlaps)));
  }
  return menus;
}

std::string Scorer::fill_in(const Report& report, std::vector<PointCounts>& results) const {
  const auto exposure = std::make_shared<Exposure>(Exposure{counted_});
  u64 covered = 0;
  for (const Segment& segment : segments_) {
    exposure->frames += segment.frames;
    if (!signals_) continue;
    const SignalRange range = signals_->within(segment.first.frame, segment.first.frame + segment.frames);
    covered += range.end - range.begin;
  }
  if (frame_seconds_) exposure->seconds = static_cast<double>(exposure->frames) * *frame_seconds_;
  blank_frames_.refuse_if_hidden(report.nan_samples);
  if (exposure->frames == 0)
    throw InputError(scores_[0].variant.reads_signal ? "the signal has no frames" : "the background has no frames");
  const auto totals = signals_ ? std::make_shared<const SignalTotals>(count_signals()) : nullptr;
  if (totals && totals->signals == 0) {
    throw InputError(injector_ ? "the background is too short to hold an injected signal"
                               : "the signal has none of the events that --where keeps");
  }

  for (const Score& score : scores_) {
    const Variant& variant = score.variant;
    const std::vector<u64> passes = score.passes.totals();
    const auto overlaps = overlaps_of(variant);
    for (size_t level = 0; level < passes.size(); ++level) {
      PointCounts& result = results[variant.points[level]];
      if (variant.reads_signal) {
        result.totals = totals;
        // A candidate beside a gap may match a signal that fell into it.
        result.signals = std::min(passes[level], totals->signals);
      } else {
        result.exposure = exposure;
        result.background = passes[level];
        result.live_fraction = 1 - (dead_frames_of(variant, report) / static_cast<double>(exposure->frames));
        result.overlaps = overlaps;
      }
    }
    for (size_t bin = 0; bin < score.binned.size(); ++bin) {
      for (size_t level = 0; const u64 count : score.binned[bin].totals())
        results[variant.points[level++]].binned.push_back(std::min(count, totals->bins[bin].signals));
    }
  }
  if (!totals || covered >= totals->signals) return "";
  return fmt::format("{} of the {} signals of the truth lie where there are no frames, and count as missed",
                     totals->signals - covered, totals->signals);
}

}  // namespace sluice::tune
