#include "sluice/kernels/peaks/peaks.hpp"

#include <utility>

#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/select/select.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/levels.hpp"
#include "sluice/stages/detectors/false_alarms.hpp"
#include "sluice/stages/detectors/series_detector.hpp"

namespace sluice {
namespace {

// SciPy applies `distance` from the highest peak down, which needs the whole series. The same result streams: a
// peak within the distance of a higher, earlier one can never survive, so what waits is a chain of rising peaks.
// Once the last has gone unchallenged for the distance it stays, and that decides the rest from right to left.
class Peaks final : public SeriesDetector {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("height", height_, "The least value of a peak. A list gives one for each channel.").changeable();
    false_alarms_.declare(parameters);
    parameters.add("distance", distance_typed_, "Of peaks closer than this, only the highest stays.").at_least(1);
    parameters.add("prominence", prominence_typed_, "The least prominence. A list gives one for each channel.")
        .changeable();
    parameters.add("width", width_typed_, "The least width at half the prominence.").changeable();
    parameters.add("wlen", wlen_, "The window, centred on a peak, that prominence is measured in.");
    parameters.add("polarity", search_.screen.polarity,
                   "`negative` finds dips, and `height` is then their greatest value.");
    declare_series(parameters);
  }

  [[nodiscard]] Traits traits() const override {
    Traits own = SeriesDetector::traits();
    own.level_only_filters = true;
    return own;
  }

  void check_keys(Checker& check) const override {
    SeriesDetector::check_keys(check);
    FalseAlarms::check_against("height", check);
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    if (!plan_series(input, check)) return {};
    check.attempt("distance", [&] { distance_ = std::max<u64>(axis().samples_reaching(distance_typed_), 1); });
    plan_heights(input, check);
    plan_shape(input, check);

    std::vector<Field> details;
    if (search_.shape_reach != 0) details.push_back({"prominence", true});
    if (width_typed_) details.push_back({"width", true});
    Reach reach;
    // A flat top is examined at its end, up to a reach after its middle.
    if (along_time()) reach = {std::max<u64>(2 * search_.shape_reach, 1), std::max<u64>(search_.shape_reach, 1)};
    return {.fields = plan_fields(search_.screen.polarity, details),
            .reach = reach,
            .locator = PieceLocator{offsetof(Landmark, element)}};
  }

  bool take_steps(SampleType stored, Form form) override {
    return search_.shape_reach == 0 && SeriesDetector::take_steps(stored, form);
  }

  Needs prepare(Form form, u64 most_frames) override {
    Needs needs = series_needs(form, most_frames, sizeof(Series) + (reserved_chain() * sizeof(Contender)));
    needs.constants = make_constants(std::as_bytes(std::span(heights_)), heights_);
    needs.piece_bytes = sizeof(Landmark);
    return needs;
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    return false_alarms_.figures();
  }

  [[nodiscard]] Omission omission() const override {
    return omission_for("'peaks' does not say how long a pulse is high");
  }

  void adopt(const Stage& replacement) override {
    const auto& changed = static_cast<const Peaks&>(replacement);
    adopt_constants(changed);
    search_ = changed.search_;
    prominences_ = changed.prominences_;
    width_ = changed.width_;
    false_alarms_ = changed.false_alarms_;
  }

  void search(const Work& work, const Page& page) const override {
    PeakSearch search = search_;
    search.narrowing = narrowing_of(work);
    search.narrowing.series_elements = work.window.frames * cells();
    search.layout = layout_of(work.window);
    search.heights = reinterpret_cast<const Level*>(work.constants);
    select(work.queue, search, search_area(work), work.scratch, page);
  }

  void begin() override {
    SeriesDetector::begin();
    series_.resize(series_count());
    for (Series& series : series_) series.chain.reserve(reserved_chain());
  }

  [[gnu::flatten]] void join(const Window& window, std::span<std::byte> pieces, Emitter& out) override {
    const bool peaks_are_independent = distance_ == 1 && !has_top();
    const bool is_read = out.is_read();
    u64 unread = 0;
    ElementEmitter summits(window, field_count(), out);
    for (const Landmark& landmark : as<Landmark>(pieces)) {
      prefetch(&landmark, 4096, sizeof landmark);  // a GPU's pieces are in no cache
      const auto [series, position] = place_of(window, landmark.element);
      if (!peaks_are_independent || landmark.kind != LandmarkKind::summit ||
          series_[series].flat_start != kNothingPending) {
        join_landmark(window, landmark, out);
      } else if (is_read) {
        report_summit(window, landmark, position, summits);
      } else {
        unread += qualifies(landmark) ? 1 : 0;
      }
    }
    summits.finish();
    out.count(unread);
  }

  void keep(Archive& state) override {
    SeriesDetector::keep(state);
    state(series_);
  }

 private:
  struct Contender {
    // Not `= default`: a vector would then clear it first, at a third of the cost of a peak.
    Contender() {}  // NOLINT(modernize-use-equals-default)

    Hit hit;
    bool qualifies = false;  // as in SciPy, one that fails on prominence or width still displaces its neighbours

    void keep(Archive& state) { state(hit, qualifies); }
  };

  struct Series {
    std::vector<Contender> chain;
    u64 flat_start = kNothingPending;
    u64 last_landmark = 0;

    void keep(Archive& state) { state(chain, flat_start, last_landmark); }
  };

  void plan_heights(const StreamInfo& input, Checker& check) {
    if (const auto level = false_alarms_.plan(input, search_.screen.polarity, check)) height_ = {{*level}};
    const ChannelLevels heights("height", height_, input, channels(), check);
    if (heights.empty()) search_.screen.level = lowest_level(input.type);
    for (size_t channel = 0; channel < heights.size(); ++channel) {
      heights_.push_back(level_reaching(input.type, heights[channel], search_.screen.polarity));
      search_.screen.level = looser(search_.screen.level, heights_.back());
    }
    search_.per_channel = heights_.size() > 1;
  }

  void plan_shape(const StreamInfo& input, Checker& check) {
    const ChannelLevels prominences("prominence", prominence_typed_, input, channels(), check);
    for (size_t channel = 0; channel < prominences.size(); ++channel)
      prominences_.push_back(static_cast<double>(prominences[channel]));
    if (!prominences_.empty() && std::ranges::min(prominences_) < 0)
      check.refuse("prominence", "it cannot be negative, whatever the polarity");
    if (!prominences_.empty() && distance_ == 1) search_.hopeless_below = std::ranges::min(prominences_);
    if (width_typed_) check.attempt("width", [&] { width_ = static_cast<double>(axis().samples_in(*width_typed_)); });

    if (wlen_) {
      check.attempt("wlen", [&] {
        search_.shape_reach = axis().samples_reaching(*wlen_) / 2;
        if (search_.shape_reach == 0) throw InputError("it must be more than 1 sample");
      });
    } else if (check.given("prominence") || check.given("width")) {
      if (along_time())
        check.refuse("wlen", "along time, 'prominence' and 'width' need 'wlen', or a peak could wait for ever");
      search_.shape_reach = along_time() ? 0 : axis().length;
    }
  }

  // Chains longer than this are rare, and grow.
  [[nodiscard]] u64 reserved_chain() const { return distance_ == 1 ? 1 : 8; }

  [[nodiscard]] bool qualifies(const Landmark& top) const {
    const u64 channel = prominences_.size() > 1 ? channel_of(top.element) : 0;
    return (prominences_.empty() || top.shape.prominence >= prominences_[channel]) &&
           (!width_typed_ || top.shape.width >= width_);
  }

  void report_summit(const Window& window, const Landmark& summit, u64 position, ElementEmitter& out) const {
    if (qualifies(summit)) {
      Number* details = emit_alone(window, summit.element, summit.key, position, out);
      if (search_.shape_reach != 0) details[0].integer = number(summit.shape.prominence).integer;
      if (width_typed_) details[1].integer = number(summit.shape.width).integer;
    }
    let_go(position, position);
  }

  void join_landmark(const Window& window, const Landmark& landmark, Emitter& out) {
    const auto [series, position] = enter(window, landmark.element, out);
    advance(series, position - 1, out);
    before_change(series, position, out);
    Series& state = series_[series];
    state.last_landmark = position;
    const u64 flat_start =
        std::exchange(state.flat_start, landmark.kind == LandmarkKind::flat_begins ? position : kNothingPending);
    if (flat_start != kNothingPending) let_go(flat_start, position);
    const bool flat_top = landmark.kind == LandmarkKind::flat_falls && flat_start != kNothingPending;
    if (!flat_top && landmark.kind != LandmarkKind::summit) return;

    const u64 middle = flat_top ? flat_start + ((position - flat_start) / 2) : position;
    if (!state.chain.empty() && middle - state.chain.back().hit.position >= distance_)
      resolve_chain(series, position, out);
    if (state.chain.empty() || landmark.key > state.chain.back().hit.key)
      describe(state.chain.emplace_back(), landmark, window, middle, position, out);
  }

  void describe(Contender& peak, const Landmark& top, const Window& window, u64 middle, u64 last,
                const Emitter& out) const {
    peak.hit.position = middle;
    peak.hit.key = top.key;
    const bool is_remembered = !along_time() || last - middle <= Emitter::kLabelMemory;
    peak.hit.label = window.with_column(is_remembered ? label_at(middle, out) : kNoLabel, top.element);
    peak.hit.details[0].integer = number(top.shape.prominence).integer;
    peak.hit.details[1].integer = number(top.shape.width).integer;
    peak.qualifies = qualifies(top);
  }

  void resolve_chain(u64 series, u64 settled_at, Emitter& out) {
    std::vector<Contender>& chain = series_[series].chain;
    u64 kept = kUnbounded;
    for (size_t left = chain.size(); left > 0; --left) {
      Contender& peak = chain[left - 1];
      if (kept - peak.hit.position >= distance_) {
        kept = peak.hit.position;
      } else {
        peak.qualifies = false;
      }
    }
    for (const Contender& peak : chain) {
      if (peak.qualifies) report(series, peak.hit, settled_at, out);
    }
    if (!chain.empty()) let_go(chain.front().hit.position, settled_at);
    chain.clear();
  }

  [[nodiscard]] u64 pending_from(u64 series) const override {
    const Series& state = series_[series];
    return state.chain.empty() ? state.flat_start : state.chain.front().hit.position;
  }

  void advance(u64 series, u64 last, Emitter& out) override {
    const Series& state = series_[series];
    if (state.chain.empty()) return;
    u64 due = state.chain.back().hit.position + distance_ - 1;
    // A flat top that began within the distance is a rival until its middle must lie beyond.
    if (state.flat_start <= due) due += due + 1 - state.flat_start;
    due = std::max(due, state.last_landmark);
    if (due > last) return;
    before_change(series, due, out);
    resolve_chain(series, due, out);
  }

  void close(u64 series, Emitter& out) override {
    resolve_chain(series, series_[series].last_landmark, out);
    series_[series].flat_start = kNothingPending;
  }

  OneOrMore<Quantity> height_;
  FalseAlarms false_alarms_;
  OneOrMore<Quantity> prominence_typed_;
  Quantity distance_typed_{1};
  std::optional<Quantity> width_typed_;
  std::optional<Quantity> wlen_;

  std::vector<Level> heights_;
  std::vector<double> prominences_;
  u64 distance_ = 1;
  double width_ = 0;
  PeakSearch search_;
  std::vector<Series> series_;
};

const Registration<Peaks> kRegistration("peaks", "Finds peaks as scipy.signal.find_peaks does, on an endless stream.");

}  // namespace
}  // namespace sluice
