#include "sluice/kernels/carriers/carrier_picker.hpp"

#include <queue>

#include "sluice/kernels/carriers/prominence.hpp"
#include "sluice/kernels/noise/long_tail.hpp"

namespace sluice {
namespace {

using Settings = CarrierPicker::Settings;

// A carrier beyond the range would leave a shadow at each crossing, so it is followed this far and taken out.
i64 fastest_followed(i64 most_drift, u64 frames) {
  return std::max<i64>(4 * most_drift, 64 * static_cast<i64>(std::min<u64>(frames - 1, 16)));
}

// Whether it is a peak, and no step, shoulder or ripple of the bandpass, no coarse channel, and no chance of the noise.
bool stands_out(const Track& track, const TrackStanding& standing, const Spectra& spectra, const CarrierCells& cells,
                const Settings& settings) {
  constexpr double kMostScatterOfNoise = 1.5;
  if (standing.snr <= std::max(settings.level, settings.rough_level(standing.scatter / kMostScatterOfNoise)))
    return false;
  const bool is_still = std::abs(track.drift) < track.width;
  if (is_still && spectra.coarse_channel != 0 && 8 * static_cast<u64>(track.width - 1) > spectra.coarse_channel)
    return false;
  const Prominence prominence = prominence_of(track, spectra, cells);
  // What is much wider than its drift would make it, and lies across a stronger carrier, is that one's wing.
  const i64 crossed = std::abs(track.drift) / static_cast<i64>(std::max<u64>(cells.frames - 1, 1));
  if (prominence.meets_carrier && track.width > (2 * crossed) + 4) return false;
  return prominence.snr > settings.rough_level(0.5) &&
         (prominence.powers == 0 || is_beyond_long_tail(standing.snr, prominence.powers, settings.level));
}

Carrier classified(const TrackFitter& fitter, Carrier carrier, const Settings& settings) {
  constexpr double kShareOfBestFit = 0.8;
  const Track track = carrier.track;
  if (fitter.is_flash(track, settings.rough_level(0.5))) {
    carrier.kind = Carrier::Kind::flash;
    return carrier;
  }
  // Noise can put a carrier at the end of the range just beyond it.
  if (const i64 excess = track.drift - std::clamp(track.drift, -settings.most_drift, settings.most_drift);
      excess != 0) {
    const Track within =
        fitter.fit({track.middle + (Track::kParts * excess / 2), track.drift, track.width}, settings.most_drift);
    const double snr = fitter.standing(within).snr;
    if (snr > std::max(settings.level, kShareOfBestFit * carrier.snr)) carrier = {within, snr};
  }
  const i64 drift = std::abs(carrier.track.drift);
  if (drift < settings.least_drift || drift > settings.most_drift) carrier.kind = Carrier::Kind::out_of_range;
  return carrier;
}

// A modulated carrier has much weaker ones close beside it, in pairs that mirror each other and drift as it does.
void absorb_sidebands(std::vector<Carrier>& carriers) {
  constexpr i64 kFurthest = 32 * Track::kParts;
  constexpr double kLeastContrast = 10;
  const auto centre = [](const Carrier& carrier) {
    return carrier.track.middle + (Track::kParts * carrier.track.drift / 2);
  };
  std::ranges::stable_sort(carriers, {}, centre);
  for (auto main = carriers.begin(); main != carriers.end(); ++main) {
    const i64 slack = 1 + (main->track.width / 2);
    const auto follows = [&](const Carrier& side) {
      return side.snr > 0 && kLeastContrast * side.snr < main->snr &&
             std::abs(side.track.drift - main->track.drift) <= slack;
    };
    const auto first = std::ranges::lower_bound(carriers.begin(), main, centre(*main) - kFurthest, {}, centre);
    for (auto upper = main + 1; upper != carriers.end() && centre(*upper) <= centre(*main) + kFurthest; ++upper) {
      const auto lower = std::find_if(first, main, [&](const Carrier& side) {
        const i64 lopsided = centre(side) + centre(*upper) - (2 * centre(*main));
        return follows(side) && std::abs(lopsided) <= Track::kParts * slack && side.snr < 1.5 * upper->snr &&
               upper->snr < 1.5 * side.snr;
      });
      if (!follows(*upper) || lower == main) continue;
      lower->snr = upper->snr = 0;
      main->sidebands += 2;
    }
  }
  std::erase_if(carriers, [](const Carrier& carrier) { return carrier.snr == 0; });
}

}  // namespace

CarrierPicker::CarrierPicker(const CarrierScreen& screen)
    : screen_(screen), scratch_(cpu_->allocate(screen.scratch_bytes())) {}

std::vector<Carrier> CarrierPicker::pick(const Spectra& spectra, const CarrierCells& cells, CarrierSeed* seeds,
                                         const Settings& settings) {
  std::priority_queue<std::tuple<u64, u64, u64>> waiting;  // a seed's bits, scale and patch
  const auto offer = [&](u64 scale, u64 patch) {
    const CarrierSeed seed = seeds[screen_.seed_number(scale, patch)];
    if (seed.is_over_level()) waiting.emplace(seed.bits, scale, patch);
  };
  for (u64 scale = 0; scale < screen_.scales(); ++scale) {
    for (u64 patch = 0; patch < screen_.patches(scale, cells.channels); ++patch) offer(scale, patch);
  }

  const CarrierScreen::Job job{*queue_,        cells, settings.seed_level(), screen_.constants().data(),
                               scratch_.get(), seeds};
  const i64 fastest = fastest_followed(settings.most_drift, cells.frames);
  TrackFitter fitter(cells);
  std::vector<Carrier> carriers;
  while (!waiting.empty()) {
    const auto [bits, scale, patch] = waiting.top();
    waiting.pop();
    CarrierSeed& seed = seeds[screen_.seed_number(scale, patch)];
    if (seed.bits != bits) continue;
    Track track = fitter.fit(screen_.track_of(scale, patch, seed), fastest);
    if (fitter.snr(track) > settings.rough_level(0.8)) track = fitter.follow_crossing(track, fastest);
    const TrackStanding standing = fitter.standing(track);
    if (fitter.snr(track) <= 0 || std::max(fitter.snr(track), standing.snr) <= settings.rough_level(1)) {
      seed = {};
      continue;
    }
    if (stands_out(track, standing, spectra, cells, settings))
      carriers.push_back(classified(fitter, {track, standing.snr}, settings));
    const auto [first, end] = fitter.take(track, settings.distance, settings.rough_level(1));
    // The fit may have led far from the seed, which is then still to be explained.
    offer(scale, patch);
    screen_.renew(job, first, end, offer);
  }
  absorb_sidebands(carriers);
  return carriers;
}

}  // namespace sluice
