// Finds the frames that a burst swept through, for a request that gives its time and DM.
#pragma once

#include "sluice/kernels/dedisperse/dispersion.hpp"
#include "sluice/pipeline/calendar.hpp"
#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/stages/sinks/dump/dump.hpp"

namespace sluice::dumps {

// The outer edges of the channels, in MHz.
inline std::pair<double, double> band_edges_of(const StreamInfo& stream) {
  for (const Axis& axis : std::span(stream.axes).subspan(1)) {
    const std::optional<Coordinate> megahertz = axis.coordinate_in("MHz");
    if (!megahertz) continue;
    const auto [low, high] = megahertz->table.empty()
                                 ? std::ranges::minmax({megahertz->start, megahertz->at(axis.length - 1)})
                                 : std::ranges::minmax(megahertz->table);
    const double half = std::abs(megahertz->step) / 2;
    if (low > half) return {low - half, high + half};
  }
  throw InputError("a DM needs the frequencies of the source's channels; give them in 'source.axes'");
}

// Throws an InputError if the stream lacks a date, or began after the sweep.
inline Extent frames_of(const Sweep& sweep, const StreamInfo& stream) {
  const std::optional<Calendar> calendar = Calendar::of(stream);
  if (!calendar) throw InputError("the stream has no date, so a time names no frames; 'source.start_mjd' gives it one");
  long double first = ((sweep.mjd - calendar->start_mjd) * kSecondsPerDay) - calendar->seconds.start;
  long double last = first;
  if (sweep.dm != 0) {
    const auto [low, high] = band_edges_of(stream);
    if (sweep.megahertz == 0) throw InputError("'freq' must be over 0");
    const auto delay_at = [&](double megahertz) { return kDispersionConstant * sweep.dm / (megahertz * megahertz); };
    first += delay_at(high) - delay_at(sweep.megahertz.value_or(high));
    last += delay_at(low) - delay_at(sweep.megahertz.value_or(high));
  }
  const auto frame_at = [&](long double seconds) {
    return static_cast<u64>(std::clamp(std::floor(seconds / calendar->seconds.step), 0.0L, 0x1p62L));
  };
  if (!(last + sweep.margin_seconds >= 0))
    throw InputError("nothing was dumped, since the stream began later, at " + format_utc(*calendar->date_of({})));
  return {frame_at(first - sweep.margin_seconds), frame_at(last + sweep.margin_seconds) + 1};
}

}  // namespace sluice::dumps
