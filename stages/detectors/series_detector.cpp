#include "sluice/stages/detectors/series_detector.hpp"

#include <utility>
#include "sluice/kernels/base/best_of.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {

void SeriesDetector::declare_along(Parameters& parameters) {
  parameters.add("along", along_, "The axis to search along. By default `sample` if there is one, else `time`.");
}

void SeriesDetector::declare_series(Parameters& parameters) {
  declare_along(parameters);
  parameters.add("top", top_, "Keeps only this many of each series' highest candidates.").at_least(1);
  parameters.add("span", span_, "Along time, the frames that compete for `top`.");
}

void SeriesDetector::check_keys(Checker& check) const {
  if (!check.given("top")) check.refuse_if_typed("span", "it has no effect without 'top'");
}

bool SeriesDetector::plan_series(const StreamInfo& input, Checker& check) {
  type_ = input.type;
  cells_ = WideDivisor(input.cells());
  if (along_.empty()) along_ = input.has_axis("sample") ? "sample" : "time";
  size_t index = 0;
  if (check.faulty("along") || !check.attempt("along", [&] { index = input.find_axis(along_); })) return false;

  axis_ = input.axes[index];
  axis_index_ = index;
  along_time_ = index == 0;
  layout_ = channel_layout(input, index);
  if (!along_time_) {
    check.refuse_if_typed("span", "it applies along time only; along '" + along_ + "', each frame has its own top");
  } else {
    check.attempt("span", [&] { spans_ = Spans::of(span_, axis_); });
  }
  return true;
}

std::vector<Field> SeriesDetector::plan_fields(Polarity polarity, std::vector<Field> details) {
  polarity_ = polarity;
  detail_count_ = details.size();
  details.insert(details.begin(), {"value", is_float(type_)});
  return details;
}

// A huge `top` means "all, in effect", so its lists are left to grow.
u64 SeriesDetector::reserved_top() const {
  constexpr u64 kMostReserved = u64{1} << 18U;
  return std::min(top_.value_or(0), ceil_div(kMostReserved, series_count()));
}

Needs SeriesDetector::series_needs(Form form, u64 most_frames, u64 state_bytes_per_series) const {
  const u64 top_bytes = top_ ? sizeof(TopList) + (reserved_top() * sizeof(Hit)) : 0;
  return {.scratch_bytes = form == Form::cpu ? 0 : select_scratch_bytes(most_frames * cells_.value()),
          .state_bytes = series_count() * (state_bytes_per_series + top_bytes + sizeof(u64)),
          .counts_nans = true};
}

std::span<const std::byte> SeriesDetector::make_constants(std::span<const std::byte> own,
                                                          std::span<const Level> screens) {
  constants_.assign(own.begin(), own.end());
  screen_table_ = ScreenTable(screens, type_, layout_, cells(), constants_);
  return constants_;
}

void SeriesDetector::begin() {
  active_.reserve(series_count());
  is_active_.resize(series_count());
  tops_.resize(top_ ? series_count() : 0);
  for (TopList& top : tops_) top.hits.reserve(reserved_top());
}

SeriesLayout SeriesDetector::layout_of(const Window& window) const {
  return along_time_ ? SeriesLayout(window.frames, layout_.inner(), 1, window.first) : layout_;
}

void SeriesDetector::enter_record(const Window& window, u64 element, const Place& place, Emitter& out) {
  const u64 frame = window.first + cells_.quotient(element);
  const u64 first_cell = cells_.remainder(element) - (place.position * layout_.inner()) - place.series;
  if (frame != record_frame_ || first_cell != record_first_cell_) end_record(out);
  record_frame_ = frame;
  record_first_cell_ = first_cell;
}

void SeriesDetector::end_record(Emitter& out) {
  for (const u64 series : active_) {
    close(series, out);
    forget(series);
    if (top_) flush_top(series, out);
    is_active_[series] = 0;
  }
  active_.clear();
}

void SeriesDetector::settle(const Window& window, Emitter& out) {
  if (!along_time_) return end_record(out);
  std::erase_if(active_, [&](u64 series) {
    advance(series, window.end - 1, out);
    if (top_) release_top(series, window.end - 1, out);
    const bool holds_anything = pending_from(series) != kNothingPending || (top_ && !tops_[series].hits.empty());
    is_active_[series] = holds_anything ? 1 : 0;
    return !holds_anything;
  });
}

void SeriesDetector::interrupt(const Break& cause, Emitter& out) {
  for (const u64 series : active_) {
    close(series, out);
    if (top_ && Spans::ended_by(cause, tops_[series].span_last)) flush_top(series, out);
  }
  if (cause.kind != Break::Kind::restart) return;
  for (u64 series = 0; series < series_count(); ++series) forget(series);
}

void SeriesDetector::announce(u64 series, const Hit& hit) const {
  const std::array fields{sample_of(type_, hit.key, polarity_), hit.details[0], hit.details[1], hit.details[2]};
  announce_omitted({.frame = along_time_ ? hit.position : record_frame_,
                    .cell = along_time_ ? series : record_first_cell_ + (hit.position * layout_.inner()) + series},
                   fields);
}

u64 SeriesDetector::held_from() const {
  u64 earliest = kNothingPending;
  for (const u64 series : active_)
    earliest = std::min({earliest, pending_from(series), top_ ? tops_[series].held_from : kNothingPending});
  return earliest;
}

// A span is certain once it has passed and nothing that began in it is pending.
void SeriesDetector::release_top(u64 series, u64 known_to, Emitter& out) {
  const u64 span_last = tops_[series].span_last;
  if (known_to >= span_last && pending_from(series) > span_last) flush_top(series, out);
}

void SeriesDetector::flush_top(u64 series, Emitter& out) {
  TopList& top = tops_[series];
  if (top.hits.empty()) return;
  const u64 settled_at = std::max(top.span_last, top.last_change);
  for (const Hit& hit : top.hits) emit(series, hit, settled_at, out);
  top.hits.clear();
  let_go(std::exchange(top.held_from, kNothingPending), settled_at);
}

void SeriesDetector::offer_to_top(u64 series, const Hit& hit, Emitter& out) {
  TopList& top = tops_[series];
  if (hit.position > top.span_last) flush_top(series, out);
  top.span_last = spans_.last_of(hit.position);
  top.held_from = std::min(top.held_from, pending_from(series));
  const u64 held = top.hits.size();
  if (held < *top_) top.hits.emplace_back();
  keep_best(top.hits.data(), held, *top_, hit,
            [](const Hit& a, const Hit& b) { return std::tie(b.key, a.position) < std::tie(a.key, b.position); });
}

}  // namespace sluice
