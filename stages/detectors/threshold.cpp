#include "sluice/kernels/threshold/threshold.hpp"

#include <utility>

#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/levels.hpp"
#include "sluice/stages/detectors/block_grouper.hpp"
#include "sluice/stages/detectors/false_alarms.hpp"
#include "sluice/stages/detectors/series_detector.hpp"

namespace sluice {
namespace {

class Threshold final : public SeriesDetector {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add("above", above_, "A run opens at a sample strictly over this level. A list gives one for each channel.")
        .changeable();
    parameters.add("below", below_, "In place of `above`, for negative pulses.").changeable();
    false_alarms_.declare(parameters);
    parameters
        .add("release", release_,
             "A run lasts while samples are strictly beyond this level. By default the opening level.")
        .changeable();
    parameters.add("hysteresis", hysteresis_, "In place of `release`: its distance from the opening level.")
        .changeable();
    parameters.add("min_width", min_width_typed_, "Shorter runs are left out.").changeable();
    parameters
        .add("holdoff", holdoff_typed_,
             "Runs that start less than this after the last reported run's final sample are left out.")
        .changeable();
    declare_series(parameters);
  }

  [[nodiscard]] Traits traits() const override {
    Traits own = SeriesDetector::traits();
    own.reports_runs = true;
    return own;
  }

  void check_keys(Checker& check) const override {
    SeriesDetector::check_keys(check);
    FalseAlarms::check_one_level("threshold", check);
    if (check.given("release")) check.refuse_if_typed("hysteresis", "give 'release' or 'hysteresis', not both");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    search_.screen.polarity = check.given("below") && !check.given("above") ? Polarity::negative : Polarity::positive;
    real_sums_ = is_float(input.type);
    is_packed_ = PackedStretch::holds(size_of(input.type));
    if (!plan_series(input, check)) return {};
    if (const auto level = false_alarms_.plan(input, Polarity::positive, check)) above_ = {{*level}};
    plan_levels(input, check);
    check.attempt("min_width", [&] { min_width_ = axis().samples_reaching(min_width_typed_); });
    check.attempt("holdoff", [&] { holdoff_ = axis().samples_reaching(holdoff_typed_); });
    return {.fields = plan_fields(search_.screen.polarity, {{"start"}, {"width"}, {"area", real_sums_}}),
            .width_field = along_time() ? std::optional<size_t>(2) : std::nullopt,
            .locator = is_packed_
                           ? PieceLocator{offsetof(PackedStretch, peak_element)}
                           : PieceLocator{offsetof(Stretch, element), offsetof(Stretch, peak_offset), series_count()}};
  }

  void offer_grouping(Grouper& grouper, bool may_hold) override {
    if (!along_time() || has_top()) return;
    const BlockHits hits(is_packed_ ? HitKind::packed_stretch : HitKind::stretch, type(), polarity(), cells());
    grouper_.consider(grouper, may_hold, hits, kRunTile);
  }

  Needs prepare(Form form, u64 most_frames) override {
    Needs needs = series_needs(form, most_frames, sizeof(Run));
    std::vector<Level> screens;
    for (const RunLevels& levels : levels_) screens.push_back(levels.release);
    needs.constants = make_constants(std::as_bytes(std::span(levels_)), screens);
    needs.piece_bytes = is_packed_ ? sizeof(PackedStretch) : sizeof(Stretch);
    // An overflow stalls a GPU's blocks in flight, so its page has room for a run at every 64th sample.
    constexpr u64 kMostBytes = u64{16} << 20U;
    if (form != Form::cpu)
      needs.least_pieces = std::min(ceil_div(most_frames * cells(), 64), kMostBytes / needs.piece_bytes);
    grouper_.prepare(form, most_frames, needs);
    return needs;
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    return false_alarms_.figures();
  }

  [[nodiscard]] Omission omission() const override {
    Omission under_top = SeriesDetector::omission();
    if (holdoff_ == 0 || under_top.kind != Omission::Kind::none) return under_top;
    return {Omission::Kind::announced,
            "the runs that 'holdoff' leaves out do not pass through a stage or between ranks"};
  }

  void vet(const Stage& replacement) const override {
    if (static_cast<const Threshold&>(replacement).polarity() != polarity())
      throw InputError("'above' and 'below' cannot be swapped while running");
  }

  void adopt(const Stage& replacement) override {
    const auto& changed = static_cast<const Threshold&>(replacement);
    adopt_constants(changed);
    grouper_.adopt(changed.grouper_);
    search_ = changed.search_;
    min_width_ = changed.min_width_;
    holdoff_ = changed.holdoff_;
    false_alarms_ = changed.false_alarms_;
  }

  void search(const Work& work, const Page& page) const override {
    ThresholdSearch search = search_;
    search.narrowing = narrowing_of(work);
    search.layout = layout_of(work.window);
    search.levels = reinterpret_cast<const RunLevels*>(work.constants);
    const u64 min_width = holdoff_ == 0 ? min_width_ : kUnbounded;
    if (is_packed_) return grouper_.search(work, PackedThresholdSearch{search}, search_area(work), page, min_width);
    grouper_.search(work, search, search_area(work), page, min_width);
  }

  void begin() override {
    SeriesDetector::begin();
    runs_.resize(series_count());
  }

  [[gnu::flatten]] void join(const Window& window, std::span<std::byte> pieces, Emitter& out) override {
    note_resumption(window);
    pieces = grouper_.take_groups(pieces, out);
    PackedStretch::are(pieces) ? join_all(window, as<PackedStretch>(pieces), out)
                               : join_all(window, as<Stretch>(pieces), out);
  }

  void settle(const Window& window, Emitter& out) override {
    note_resumption(window);
    SeriesDetector::settle(window, out);
  }

  void interrupt(const Break& cause, Emitter& out) override {
    is_interrupted_ = along_time();
    SeriesDetector::interrupt(cause, out);
  }

  void keep(Archive& state) override {
    SeriesDetector::keep(state);
    state(runs_);
    state.keep_added(is_interrupted_, resumed_at_);
  }

 private:
  // A float's is in two parts, so that the order of additions does not depend on where blocks end.
  struct Area {
    i128 integer = 0;
    double earlier_tiles = 0;
    double last_tile = 0;

    void add(i128 sum) { integer += sum; }
    void add(double sum, bool starts_tile) {
      if (starts_tile) earlier_tiles += std::exchange(last_tile, 0);
      last_tile += sum;
    }
  };

  struct Run {
    Hit peak;
    Area area;
    u64 start = 0;
    u64 end = 0;
    u64 held_off_before = 0;
    bool open = false;

    void keep(Archive& state) {
      state(peak, area.integer, area.earlier_tiles, area.last_tile, start, end, held_off_before, open);
    }
  };

  static Stretch unpacked(const Stretch& stretch) { return stretch; }
  [[nodiscard]] Stretch unpacked(const PackedStretch& packed) const { return packed.unpacked(type(), series_count()); }

  template <class Piece>
  void join_all(const Window& window, std::span<Piece> pieces, Emitter& out) {
    const bool runs_are_independent = holdoff_ == 0 && !has_top();
    const bool is_read = out.is_read();
    u64 unread = 0;
    ElementEmitter whole_runs(window, field_count(), out);
    for (const Piece& piece : pieces) {
      prefetch(&piece, 4096, sizeof piece);  // a GPU's pieces are in no cache
      if (piece.is_whole_run == 0 || !runs_are_independent) {
        join_stretch(window, unpacked(piece), out);
      } else if (is_read) {
        report_whole_run(window, unpacked(piece), whole_runs);
      } else {
        unread += piece.length >= saturating_add(piece.opening_offset, min_width_) ? 1 : 0;
      }
    }
    whole_runs.finish();
    out.count(unread);
  }

  void report_whole_run(const Window& window, const Stretch& stretch, ElementEmitter& out) const {
    const u64 position = place_of(window, stretch.element).position;
    const u64 start = position + stretch.opening_offset;
    const u64 end = position + stretch.length;
    if (end - start >= min_width_) {
      const u64 peak = stretch.element + (stretch.peak_offset * series_count());
      Number* details = emit_alone(window, peak, stretch.peak_key, end, out);
      details[0].integer = start + axis().first_index;
      details[1].integer = end - start;
      details[2].integer = stretch.sum_from_opening.integer;
    }
    let_go(start, end);
  }

  void join_stretch(const Window& window, const Stretch& stretch, Emitter& out) {
    const auto [series, position] = enter(window, stretch.element, out);
    Run& run = runs_[series];
    if (run.open && run.end != position) close(series, out);
    if (!run.open && !stretch.opens()) return;

    if (!run.open || stretch.peak_key > run.peak.key) {
      run.peak.position = position + stretch.peak_offset;
      run.peak.key = stretch.peak_key;
      run.peak.label = window.with_column(label_at(run.peak.position, out),
                                          stretch.element + (stretch.peak_offset * series_count()));
    }
    const Number& sum = run.open ? stretch.sum : stretch.sum_from_opening;
    if (!std::exchange(run.open, true)) {
      run.start = position + stretch.opening_offset;
      run.area = {};
    }
    real_sums_ ? run.area.add(sum.real, /*starts_tile=*/position % kRunTile == 0) : run.area.add(sum.integer);
    run.end = position + stretch.length;
  }

  void note_resumption(const Window& window) {
    if (window.begin < window.end && std::exchange(is_interrupted_, false)) resumed_at_ = window.begin;
  }

  void plan_levels(const StreamInfo& input, Checker& check) {
    const Polarity polarity = search_.screen.polarity;
    const bool positive = polarity == Polarity::positive;
    const ChannelLevels open(positive ? "above" : "below", positive ? above_ : below_, input, channels(), check);
    const ChannelLevels release("release", release_, input, channels(), check);
    const ChannelLevels hysteresis("hysteresis", hysteresis_, input, channels(), check);
    if (open.empty()) return;
    for (size_t channel = 0; channel < std::max({open.size(), release.size(), hysteresis.size()}); ++channel) {
      long double closing = release.empty() ? open[channel] : release[channel];
      if (!hysteresis.empty()) closing = snap_to_whole(closing - orient(hysteresis[channel], polarity));
      if (orient(closing, polarity) > orient(open[channel], polarity)) {
        if (!hysteresis.empty()) return check.refuse("hysteresis", "it cannot be negative");
        return check.refuse("release", positive ? "it cannot be over 'above'" : "it cannot be under 'below'");
      }
      levels_.push_back(
          {level_beyond(input.type, open[channel], polarity), level_beyond(input.type, closing, polarity)});
      search_.screen.level = looser(search_.screen.level, levels_.back().release);
    }
    search_.per_channel = levels_.size() > 1;
  }

  [[nodiscard]] u64 pending_from(u64 series) const override {
    return runs_[series].open ? runs_[series].start : kNothingPending;
  }

  void advance(u64 series, u64 last, Emitter& out) override {
    if (runs_[series].end <= last) close(series, out);
  }

  void close(u64 series, Emitter& out) override {
    Run& run = runs_[series];
    if (!run.open) return;
    before_change(series, run.end, out);
    if (run.end - run.start >= min_width_) report_run(series, out);
    run.open = false;
    let_go(run.start, run.end);
  }

  void report_run(u64 series, Emitter& out) {
    Run& run = runs_[series];
    run.peak.details[0].integer = run.start + axis().first_index;
    run.peak.details[1].integer = run.end - run.start;
    run.peak.details[2].integer =
        real_sums_ ? number(run.area.earlier_tiles + run.area.last_tile).integer : run.area.integer;
    if (run.start < run.held_off_before) return announce(series, run.peak);
    run.held_off_before = run.end - 1 + holdoff_;
    if (is_interrupted_ || run.start == resumed_at_) run.peak.label.near_gap = true;
    report(series, run.peak, run.end, out);
  }

  void forget(u64 series) override { runs_[series].held_off_before = 0; }

  OneOrMore<Quantity> above_;
  OneOrMore<Quantity> below_;
  FalseAlarms false_alarms_;
  OneOrMore<Quantity> release_;
  OneOrMore<Quantity> hysteresis_;
  Quantity min_width_typed_{1};
  Quantity holdoff_typed_{0};

  u64 min_width_ = 1;
  u64 holdoff_ = 0;
  bool real_sums_ = false;
  bool is_packed_ = false;
  std::vector<RunLevels> levels_;
  ThresholdSearch search_;
  BlockGrouper grouper_;
  std::vector<Run> runs_;
  // A run that touches a break may have lost its peak there, so it is marked.
  bool is_interrupted_ = false;
  u64 resumed_at_ = kUnbounded;  // the first frame searched after the latest break
};

const Registration<Threshold> kRegistration("threshold",
                                            "Finds runs of samples beyond a level, with hysteresis, width and area.");

}  // namespace
}  // namespace sluice
