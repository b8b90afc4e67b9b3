#include "sluice/stages/detectors/drift_range.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

constexpr u64 kLongestSpan = 1024;  // that `all` gives
constexpr u64 kMostDrift = u64{1} << 20U;

double channel_hertz(const StreamInfo& input) {
  const std::optional<Coordinate> hertz = input.axes.size() == 2 ? input.axes[1].coordinate_in("Hz") : std::nullopt;
  if (!hertz || !hertz->table.empty() || hertz->step == 0 || !input.frame_seconds()) {
    throw InputError(fmt::format(
        "a search for drifts needs spectra [time, freq] with an even step and a unit on both axes, and its input is "
        "{}. "
        "Give them in the source's 'axes', as in [{{name: time, step: 18, unit: s}}, {{name: freq, start: 1420, "
        "step: 3e-6, unit: MHz}}]",
        input.describe()));
  }
  return hertz->step;
}

}  // namespace

void DriftRange::declare(Parameters& parameters) {
  parameters.add("max_drift", max_drift_, "In Hz/s, of either sign.").at_least(0);
  parameters.add("min_drift", min_drift_, "Slower paths are left out.").at_least(0);
  parameters.add("span", span_, "The frames that each path runs through. `all` takes up to 1024 at a time.");
}

void DriftRange::check_keys(Checker& check) const {
  if (min_drift_ > max_drift_) check.refuse("min_drift", fmt::format("it is over max_drift, which is {}", max_drift_));
}

bool DriftRange::plan(const StreamInfo& input, Checker& check) {
  double hertz = 0;
  if (!check.attempt("type", [&] { hertz = channel_hertz(input); }) ||
      !check.attempt("span", [&] { frames_ = span_frames(input, check); }))
    return false;
  step_ = hertz / (static_cast<double>(std::max<u64>(frames_ - 1, 1)) * *input.frame_seconds());
  plan_drifts(input.cells(), check);
  return true;
}

Axis DriftRange::axis() const {
  // Listed, so that the middle is exactly 0.
  Coordinate rates{.unit = "Hz/s"};
  for (i64 drift = -most_; drift <= most_; ++drift) rates.table.push_back((step_ * static_cast<double>(drift)) + 0.0);
  return {.name = "drift",
          .length = drifts(),
          .coordinate = std::move(rates),
          .sweep = std::vector<u64>(drifts(), frames_ - 1)};
}

u64 DriftRange::span_frames(const StreamInfo& input, Checker& check) const {
  const u64 frames = std::max<u64>(input.frames(), 1);
  if (span_.length) {
    const u64 typed = input.axes[0].whole_samples_in(*span_.length);
    if (typed > frames) check.warn("span", fmt::format("the span is cut to the input's {} frames", frames));
    return std::min(typed, frames);
  }
  if (frames == kUnbounded)
    throw InputError("the stream has no known end, so give the frames that a path runs through");
  const u64 spans = ceil_div(frames, kLongestSpan);
  if (spans > 1) check.warn("span", fmt::format("the input's {} frames are searched in {} spans", frames, spans));
  return ceil_div(frames, spans);
}

void DriftRange::plan_drifts(u64 channels, Checker& check) {
  const double step = std::abs(step_);
  const double wanted = std::ceil(static_cast<double>(snap_to_whole(max_drift_ / step)));
  const u64 possible = frames_ == 1 ? 0 : std::min(channels - 1, kMostDrift);
  most_ = static_cast<i64>(std::min(wanted, static_cast<double>(possible)));
  if (wanted > static_cast<double>(possible)) {
    check.warn("max_drift", fmt::format("drifts over {:.4g} Hz/s are skipped: they do not fit {} channels in {} frames",
                                        step * static_cast<double>(most_), channels, frames_));
  } else if (most_ == 1 && step > 2 * max_drift_) {
    check.warn("max_drift", fmt::format("one step of drift is {:.4g} Hz/s, so no drift within {:.4g} Hz/s can be told "
                                        "from 0; that takes finer channels or more frames",
                                        step, max_drift_));
  }
  least_ = static_cast<i64>(
      std::min(std::ceil(static_cast<double>(snap_to_whole(min_drift_ / step))), static_cast<double>(most_ + 1)));
}

}  // namespace sluice
