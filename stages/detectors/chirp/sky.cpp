#include "sluice/stages/detectors/chirp/sky.hpp"

#include <cmath>
#include <sstream>

#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

constexpr double kHertzInMegahertz = 1e6;
constexpr double kHoursRound = 24;

}  // namespace

Sky::Sky(const StreamInfo& stream, const ChirpSettings& settings, Checker& check) : beam_(settings.beam_width) {
  size_t number = stream.axes.size() - 1;
  while (number > 0 && !stream.axes[number].coordinate_in("MHz")) --number;
  const Axis& axis = stream.axes[number];
  const std::optional<Coordinate> channels = axis.coordinate_in("MHz");
  series_of_channel_ = cells_after(stream, number);
  if (channels && !check.given("centre_mhz")) {
    for (u64 channel = 0; channel < axis.length; ++channel)
      bases_.push_back(channels->at(axis.first_index + channel) * kHertzInMegahertz);
  } else {
    bases_.push_back(settings.centre_mhz.value_or(0) * kHertzInMegahertz);
  }
  // Each channel's bins run the way that the channels do.
  const bool runs_down = channels && (bases_.size() > 1 ? bases_[1] < bases_[0] : channels->step < 0);
  inverted_ = settings.inverted.value_or(runs_down);

  const std::optional<Quantity> base = parse_quantity(metadata_of(stream, "centre_mhz"));
  const std::optional<Quantity> middle = parse_quantity(metadata_of(stream, "band_centre_mhz"));
  if (base && middle) base_to_middle_ = static_cast<double>(middle->number - base->number) * kHertzInMegahertz;
  const double band_middle = (middle_of(0) + middle_of(stream.cells() - 1)) / 2;
  if (settings.center_freq && band_middle > 0) {
    beam_ = beam_ * *settings.center_freq * kHertzInMegahertz / band_middle;
  } else if (settings.center_freq) {
    check.refuse("center_freq", "the beam cannot be scaled to a stream with no sky frequency; set centre_mhz");
  }
  read_track(metadata_of(stream, "pointing"), check);
}

void Sky::read_track(const std::string& text, Checker& check) {
  std::istringstream fixes(text);
  for (std::string words; std::getline(fixes, words, ',');) {
    Fix fix;
    std::istringstream numbers(words);
    if (!(numbers >> fix.seconds >> fix.position.ra >> fix.position.dec) ||
        (!track_.empty() && fix.seconds <= track_.back().seconds))
      return check.refuse("type",
                          "the input's `pointing` is not a list of seconds, hours and degrees in order of time");
    track_.push_back(fix);
  }
}

// The first and last stretches go on beyond their ends.
std::optional<TrackPosition> Sky::position_at(double seconds) const {
  if (track_.empty()) return std::nullopt;
  if (track_.size() == 1) return track_[0].position;
  const auto after = std::ranges::upper_bound(track_.begin() + 1, track_.end() - 1, seconds, {}, &Fix::seconds);
  const TrackPosition& from = (after - 1)->position;
  const double share = (seconds - (after - 1)->seconds) / (after->seconds - (after - 1)->seconds);
  const double ra = from.ra + (share * std::remainder(after->position.ra - from.ra, kHoursRound));
  return TrackPosition{ra - (kHoursRound * std::floor(ra / kHoursRound)),
                       from.dec + (share * (after->position.dec - from.dec))};
}

}  // namespace sluice
