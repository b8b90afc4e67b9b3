#include <utility>
#include "sluice/kernels/local_max/local_max.hpp"
#include "sluice/kernels/select/select.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/detectors/series_detector.hpp"

namespace sluice {
namespace {

// A summit is what `threshold` would report for its run, at any level from its saddle up to its own value.
// Each series keeps the summits that nothing later has topped, highest first.
class Summits final : public SeriesDetector {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("level", level_, "Only samples strictly beyond it are looked at.").required();
    parameters.add("polarity", search_.screen.polarity, "`negative` finds dips.");
    declare_along(parameters);
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    if (!plan_series(input, check)) return {};
    check.attempt("level", [&] {
      search_.screen.level = level_beyond(type(), input.counts_in(level_), search_.screen.polarity);
    });
    return {.fields = plan_fields(search_.screen.polarity, {{"saddle", is_float(type())}, {"joined"}}),
            .locator = PieceLocator{offsetof(LocatedSample, element)}};
  }

  Needs prepare(Form form, u64 most_frames) override {
    Needs needs = series_needs(form, most_frames, sizeof(Ridge));
    needs.piece_bytes = sizeof(LocatedSample);
    return needs;
  }

  [[nodiscard]] Omission omission() const override {
    return omission_for("'summits' does not say how long a pulse is high");
  }

  // With no axes to have neighbours on, every sample beyond the level is a local maximum.
  void search(const Work& work, const Page& page) const override {
    select(work.queue, search_, search_area(work), work.scratch, page);
  }

  void begin() override {
    SeriesDetector::begin();
    ridges_.resize(series_count());
  }

  [[gnu::flatten]] void join(const Window& window, std::span<std::byte> pieces, Emitter& out) override {
    for (const LocatedSample& sample : as<LocatedSample>(pieces)) {
      const auto [series, position] = enter(window, sample.element, out);
      Ridge& ridge = ridges_[series];
      if (ridge.end != position) close(series, out);
      ridge.end = position + 1;
      const u64 key = oriented(sample.key);
      if (!ridge.summits.empty() && key <= ridge.valley) {
        descend_to(series, position, key, out);
      } else {
        climb_to(series, position, key, out);
        ridge.summits.back().label = window.with_column(label_at(position, out), sample.element);
      }
    }
  }

  void keep(Archive& state) override {
    SeriesDetector::keep(state);
    state(ridges_);
  }

 private:
  struct Summit {
    u64 position = 0;
    u64 key = 0;
    u64 valley_before = 0;  // the least since the summit before it
    FrameLabel label;

    void keep(Archive& state) { state(position, key, valley_before, label); }
  };

  // Consecutive samples beyond the level.
  struct Ridge {
    std::vector<Summit> summits;
    u64 valley = 0;  // the least since the last of them
    u64 end = 0;

    void keep(Archive& state) { state(summits, valley, end); }
  };

  [[nodiscard]] u64 oriented(u64 key) const {
    if (polarity() == Polarity::positive) return key;
    return visit_sample_type(type(), [&]<class T>(T) { return to_key(orient(from_key<T>(key), Polarity::negative)); });
  }

  // A summit whose way onward is no better than its way back has its saddle.
  void descend_to(u64 series, u64 position, u64 key, Emitter& out) {
    Ridge& ridge = ridges_[series];
    ridge.valley = key;
    for (; ridge.summits.size() > 1 && key <= ridge.summits.back().valley_before; ridge.summits.pop_back())
      report_summit(series, ridge.summits.back(), ridge.summits.back().valley_before, position, out);
  }

  void climb_to(u64 series, u64 position, u64 key, Emitter& out) {
    Ridge& ridge = ridges_[series];
    for (; !ridge.summits.empty() && ridge.summits.back().key < key; ridge.summits.pop_back()) {
      const Summit& topped = ridge.summits.back();
      const bool is_first = ridge.summits.size() == 1;
      const u64 saddle = is_first ? ridge.valley : std::max(ridge.valley, topped.valley_before);
      if (saddle < topped.key) report_summit(series, topped, saddle, position, out);
      ridge.valley = std::min(ridge.valley, topped.valley_before);
      if (is_first) let_go(topped.position, position);
    }
    ridge.summits.push_back({position, key, std::exchange(ridge.valley, key), kNoLabel});
  }

  void report_summit(u64 series, const Summit& summit, std::optional<u64> saddle, u64 settled_at, Emitter& out) {
    const Number value = sample_of(type(), saddle.value_or(summit.key), polarity());
    report(series, {summit.position, summit.key, summit.label, {value, number(saddle ? 1 : 0)}}, settled_at, out);
  }

  [[nodiscard]] u64 pending_from(u64 series) const override {
    return ridges_[series].summits.empty() ? kNothingPending : ridges_[series].summits.front().position;
  }

  void advance(u64 series, u64 last, Emitter& out) override {
    if (ridges_[series].end <= last) close(series, out);
  }

  void close(u64 series, Emitter& out) override {
    Ridge& ridge = ridges_[series];
    if (ridge.summits.empty()) return;
    report_summit(series, ridge.summits.front(), std::nullopt, ridge.end, out);
    for (const Summit& summit : std::span(ridge.summits).subspan(1))
      report_summit(series, summit, summit.valley_before, ridge.end, out);
    let_go(ridge.summits.front().position, ridge.end);
    ridge.summits.clear();
  }

  Quantity level_;

  LocalMaxSearch search_;
  std::vector<Ridge> ridges_;
};

const Registration<Summits> kRegistration(
    "summits", "Finds every summit beyond a level, with the saddle that joins it to a higher one.");

}  // namespace
}  // namespace sluice
