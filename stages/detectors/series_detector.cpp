#include "sluice/stages/detectors/series_detector.hpp"

#include "sluice/kernels/best_of.hpp"

namespace sluice {

void SeriesDetector::declare_series(Parameters& parameters) {
  parameters.add("along", along_, "The axis to search along. By default `sample` if there is one, else `time`.");
  parameters.add("top", top_, "Keeps only this many of each series' highest candidates.").at_least(1);
  parameters.add("span", span_, "Along time, the frames that compete for `top`.");
}

bool SeriesDetector::plan_series(const StreamInfo& input, Checker& check) {
  type_ = input.type;
  cells_ = input.cells();
  if (along_.empty()) along_ = input.has_axis("sample") ? "sample" : "time";
  size_t index = 0;
  if (check.faulty("along") || !check.attempt("along", [&] { index = input.find_axis(along_); })) return false;

  axis_ = input.axes[index];
  along_time_ = index == 0;
  layout_.length = axis_.length;
  for (size_t other = 1; other < input.axes.size(); ++other) {
    if (other != index) (other < index ? layout_.outer_per_frame : layout_.inner) *= input.axes[other].length;
  }
  if (!check.given("top")) {
    check.refuse_if_typed("span", "it has no effect without 'top'");
  } else if (!along_time_) {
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
  return {.scratch_bytes = form == Form::cpu ? 0 : select_scratch_bytes(most_frames * cells_),
          .state_bytes = series_count() * (state_bytes_per_series + top_bytes + sizeof(u64)),
          .counts_nans = true};
}

void SeriesDetector::begin() {
  active_.reserve(series_count());
  is_active_.resize(series_count());
  tops_.resize(top_ ? series_count() : 0);
  for (TopList& top : tops_) top.hits.reserve(reserved_top());
}

SeriesLayout SeriesDetector::layout_of(const Window& window) const {
  return along_time_ ? SeriesLayout{window.frames, layout_.inner, 1, window.first} : layout_;
}

SeriesDetector::Place SeriesDetector::enter(const Window& window, u64 element, Emitter& out) {
  const u64 row = layout_.row_of(element);
  Place place{element - (row * layout_.inner), window.first + row};
  if (!along_time_) {
    place.position = layout_.step_of(element);
    const u64 frame = window.first + (element / cells_);
    const u64 first_cell = (element % cells_) - (element % (layout_.length * layout_.inner));
    if (frame != record_frame_ || first_cell != record_first_cell_) end_record(out);
    record_frame_ = frame;
    record_first_cell_ = first_cell;
  }
  if (!is_active_[place.series]) active_.push_back(place.series);
  is_active_[place.series] = true;
  return place;
}

void SeriesDetector::end_record(Emitter& out) {
  for (const u64 series : active_) {
    close(series, out);
    forget(series);
    if (top_) flush_top(series, out);
    is_active_[series] = false;
  }
  active_.clear();
}

void SeriesDetector::settle(const Window& window, Emitter& out) {
  if (!along_time_) return end_record(out);
  std::erase_if(active_, [&](u64 series) {
    advance(series, window.end - 1, out);
    if (top_) release_top(series, window.end - 1, out);
    is_active_[series] = pending_from(series) != kNothingPending || (top_ && !tops_[series].hits.empty());
    return !is_active_[series];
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

// A span is certain once it has passed and nothing that began in it is pending.
void SeriesDetector::release_top(u64 series, u64 known_to, Emitter& out) {
  const u64 span_last = tops_[series].span_last;
  if (known_to >= span_last && pending_from(series) > span_last) flush_top(series, out);
}

void SeriesDetector::before_change(u64 series, u64 position, Emitter& out) {
  if (!top_) return;
  if (position > 0) release_top(series, position - 1, out);
  tops_[series].last_change = position;
}

void SeriesDetector::flush_top(u64 series, Emitter& out) {
  TopList& top = tops_[series];
  for (const Hit& hit : top.hits) emit(series, hit, std::max(top.span_last, top.last_change), out);
  top.hits.clear();
}

void SeriesDetector::report(u64 series, const Hit& hit, u64 settled_at, Emitter& out) {
  if (!top_) return emit(series, hit, settled_at, out);
  TopList& top = tops_[series];
  if (hit.position > top.span_last) flush_top(series, out);
  top.span_last = spans_.last_of(hit.position);
  const u64 held = top.hits.size();
  if (held < *top_) top.hits.emplace_back();
  keep_best(top.hits.data(), held, *top_, hit,
            [](const Hit& a, const Hit& b) { return std::tie(b.key, a.position) < std::tie(a.key, b.position); });
}

void SeriesDetector::emit(u64 series, const Hit& hit, u64 settled_at, Emitter& out) const {
  const std::array fields{sample_of(type_, hit.key, polarity_), hit.details[0], hit.details[1], hit.details[2]};
  const Finding finding = along_time_
                              ? Finding{hit.position, series, settled_at, 0, hit.label}
                              : Finding{record_frame_, record_first_cell_ + (hit.position * layout_.inner) + series,
                                        record_frame_, 0, hit.label};
  out.emit(finding, std::span(fields).first(1 + detail_count_));
}

}  // namespace sluice
