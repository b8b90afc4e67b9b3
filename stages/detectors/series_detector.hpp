// The base of `threshold`, `peaks` and `summits`.
#pragma once

#include <utility>

#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/kernels/select/stepped_samples.hpp"
#include "sluice/pipeline/archive.hpp"
#include "sluice/stages/common/span.hpp"
#include "sluice/stages/detectors/element_emitter.hpp"
#include "sluice/stages/detectors/screen_table.hpp"

namespace sluice {

// What detectors that follow one axis share: `along`, `top` and `span`, and the bookkeeping of many series.
//
// A *position* counts along that axis. Along time there is one endless series for each cell. Along a frame axis
// the series end with their record, and the next record reuses their states.
class SeriesDetector : public Detector {
 public:
  void check_keys(Checker& check) const override;
  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return is_stepped_type(type_); }
  void begin() override;
  void settle(const Window& window, Emitter& out) override;
  void interrupt(const Break& cause, Emitter& out) override;
  void keep(Archive& state) override { state(tops_, active_, is_active_); }

  [[nodiscard]] Traits traits() const override {
    return {.holds_candidates = true,
            .span_frames = top_ && along_time_ ? spans_.frames : 1,
            .series_axis = axis_index_,
            .polarity = polarity_};
  }

  [[nodiscard]] u64 held_from() const override;
  [[nodiscard]] Omission omission() const override {
    return top_ ? omission_for("pulses are left out under 'top'") : Omission{};
  }

 protected:
  static constexpr u64 kNothingPending = kUnbounded;

  struct Place {
    u64 series;
    u64 position;
  };

  struct Hit {
    u64 position = 0;
    u64 key = 0;
    FrameLabel label;
    std::array<Number, 3> details;  // the fields after `value`

    void keep(Archive& state) { state(position, key, label, details); }
  };

  void declare_along(Parameters& parameters);
  // That, `top` and `span`.
  void declare_series(Parameters& parameters);
  // Returns false if there is no such axis.
  bool plan_series(const StreamInfo& input, Checker& check);
  // Puts `value` before the stage's own fields.
  std::vector<Field> plan_fields(Polarity polarity, std::vector<Field> details);
  [[nodiscard]] Needs series_needs(Form form, u64 most_frames, u64 state_bytes_per_series) const;

  [[nodiscard]] SampleType type() const { return type_; }
  [[nodiscard]] const Axis& axis() const { return axis_; }
  [[nodiscard]] Polarity polarity() const { return polarity_; }
  [[nodiscard]] size_t field_count() const { return 1 + detail_count_; }
  [[nodiscard]] bool has_top() const { return top_.has_value(); }
  [[nodiscard]] bool along_time() const { return along_time_; }
  [[nodiscard]] u64 cells() const { return cells_.value(); }
  [[nodiscard]] u64 series_count() const { return layout_.inner(); }
  [[nodiscard]] u64 channels() const { return layout_.channels(); }
  [[nodiscard]] u64 channel_of(u64 element) const { return layout_.channel_of(element); }
  [[nodiscard]] SeriesLayout layout_of(const Window& window) const;
  [[nodiscard]] SearchArea search_area(const Work& work) const {
    return through_steps(area_of(work, type_, cells()), work.steps);
  }

  // The stage's constants: its `own`, and then a table by which each channel is screened at its own level.
  std::span<const std::byte> make_constants(std::span<const std::byte> own, std::span<const Level> screens);
  [[nodiscard]] Narrowing narrowing_of(const Work& work) const { return screen_table_.narrowing(work, series_count()); }
  void adopt_constants(const SeriesDetector& replacement) { screen_table_ = replacement.screen_table_; }

  // A pulse that is whole in one piece, and that no other can displace, need not pass through its series' state.
  // It takes these two in place of enter() and report(). If nothing reads the candidates, it is only counted.
  [[nodiscard]] Place place_of(const Window& window, u64 element) const {
    const u64 row = layout_.row_of(element);
    return {element - (row * layout_.inner()), along_time_ ? window.first + row : layout_.step_of(element)};
  }
  // Returns the fields after `value`.
  Number* emit_alone(const Window& window, u64 element, u64 key, u64 settled_at, ElementEmitter& out) const {
    const u64 in_window = cells_.quotient(element);
    const u64 frame = window.first + in_window;
    const u64 cell = element - (in_window * cells());
    Number* fields = out.emit(element, frame, cell, along_time_ ? settled_at : frame);
    fields[0].integer = sample_of(type_, key, polarity_).integer;
    return fields + 1;
  }

  // Locates a piece. Call it for each in order: it ends the previous record when the piece lies in another.
  Place enter(const Window& window, u64 element, Emitter& out) {
    const Place place = place_of(window, element);
    if (!along_time_) enter_record(window, element, place, out);
    if (std::exchange(is_active_[place.series], 1) == 0) active_.push_back(place.series);
    return place;
  }
  [[nodiscard]] const FrameLabel& label_at(u64 position, const Emitter& out) const {
    return out.label_of(along_time_ ? position : record_frame_);
  }
  // Call it before a series' state changes at `position`, so that `top` knows when a span became certain.
  void before_change(u64 series, u64 position, Emitter& out) {
    if (!top_) return;
    if (position > 0) release_top(series, position - 1, out);
    tops_[series].last_change = position;
  }
  // Call it whenever what has been pending from this position no longer is.
  void let_go(u64 from, u64 settled_at) const {
    if (holds_matter() && along_time_) held(from, settled_at);
  }
  // Hits of one series must come in order of position, and while they are still pending.
  void report(u64 series, const Hit& hit, u64 settled_at, Emitter& out) {
    top_ ? offer_to_top(series, hit, out) : emit(series, hit, settled_at, out);
  }
  // In place of report(), for a pulse that only vetoes are to know of.
  void announce(u64 series, const Hit& hit) const;
  // For a stage that leaves out any but the highest pulse of a series.
  [[nodiscard]] Omission omission_for(std::string cause) const {
    return {along_time_ ? Omission::Kind::any : Omission::Kind::within_frames, std::move(cause)};
  }

  // The earliest position that might yet become a candidate on the strength of what has been seen.
  [[nodiscard]] virtual u64 pending_from(u64 series) const = 0;
  // Reports what is settled now that positions up to `last` are known.
  virtual void advance(u64 series, u64 last, Emitter& out) = 0;
  // Reports whatever is pending, as the series stops here.
  virtual void close(u64 series, Emitter& out) = 0;
  // Follows close() where positions will start again.
  virtual void forget(u64 /*series*/) {}

 private:
  struct TopList {
    std::vector<Hit> hits;  // a heap
    u64 span_last = 0;
    u64 last_change = 0;
    u64 held_from = kNothingPending;

    void keep(Archive& state) { state(hits, span_last, last_change, held_from); }
  };

  void release_top(u64 series, u64 known_to, Emitter& out);
  void flush_top(u64 series, Emitter& out);
  void offer_to_top(u64 series, const Hit& hit, Emitter& out);
  void enter_record(const Window& window, u64 element, const Place& place, Emitter& out);

  void emit(u64 series, const Hit& hit, u64 settled_at, Emitter& out) const {
    Number* fields = along_time_
                         ? out.emit(hit.position, series, settled_at, 0, hit.label)
                         : out.emit(record_frame_, record_first_cell_ + (hit.position * layout_.inner()) + series,
                                    record_frame_, 0, hit.label);
    fields[0].integer = sample_of(type_, hit.key, polarity_).integer;
    for (size_t detail = 0; detail < hit.details.size(); ++detail) {
      if (detail < detail_count_) fields[1 + detail].integer = hit.details[detail].integer;
    }
  }

  void end_record(Emitter& out);
  [[nodiscard]] u64 reserved_top() const;

  std::string along_;
  std::optional<u64> top_;
  SpanLength span_;

  SampleType type_{};
  Polarity polarity_{};
  size_t detail_count_ = 0;
  WideDivisor cells_;
  Axis axis_;
  size_t axis_index_ = 0;
  bool along_time_ = true;
  SeriesLayout layout_;
  Spans spans_;
  std::vector<std::byte> constants_;
  ScreenTable screen_table_;

  std::vector<TopList> tops_;
  std::vector<u64> active_;  // the series that hold anything, so that a block need not visit all
  std::vector<std::uint8_t> is_active_;
  u64 record_frame_ = 0;
  u64 record_first_cell_ = 0;
};

}  // namespace sluice
