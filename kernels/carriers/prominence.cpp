#include "sluice/kernels/carriers/prominence.hpp"

#include <cmath>

#include "sluice/kernels/noise/few_numbers.hpp"

namespace sluice {
namespace {

// One frame of the spectra.
class Spectrum {
 public:
  struct Box {
    double mean = 0;  // NaN if it has no data
    double count = 0;
    bool meets_carrier = false;
  };
  struct Noise {
    double level = 0;
    double deviation = 0;  // 0 if it cannot be measured
  };

  Spectrum(const Spectra& spectra, const CarrierCells& cells, u64 frame)
      : spectra_(spectra), cells_(cells), frame_(frame) {}

  [[nodiscard]] Box box(i64 first, i64 width, bool with_carriers) const {
    Box box;
    for (i64 channel = first; channel < first + width; ++channel) {
      const float cell = cells_.at(frame_, channel);
      box.meets_carrier = box.meets_carrier || cell == CarrierCells::kTaken;
      if (with_carriers ? std::isnan(cell) : !std::isfinite(cell)) continue;
      box.mean += sample(channel);
      ++box.count;
    }
    box.mean /= box.count;
    return box;
  }

  // The median of five boxes that lie `step` apart, from two steps away. The box between may hold a carrier's wing.
  [[nodiscard]] Box flank(i64 first, i64 step) const {
    bool meets_carrier = false;
    const FewNumbers<double, 5> means([&](u32 place) {
      const Box own = box(first + ((place + 2) * step), std::abs(step), /*with_carriers=*/true);
      meets_carrier = meets_carrier || own.meets_carrier;
      return own.mean;
    });
    return {(means.lower_median() + means.upper_median()) / 2, static_cast<double>(means.count()), meets_carrier};
  }

  // From the differences of neighbours, going one way from a channel, so that no slope counts as noise.
  [[nodiscard]] Noise noise(i64 from, i64 side) const {
    constexpr float kMostForNoise = 8;
    constexpr double kLeastPairs = 8;
    constexpr double kPairs = 64;
    constexpr i64 kFurthest = 1024;
    const auto is_noise = [&](i64 channel) { return std::abs(cells_.at(frame_, channel)) < kMostForNoise; };
    double total = 0;
    double squares = 0;
    double pairs = 0;
    for (i64 channel = from; pairs < kPairs && std::abs(channel - from) < kFurthest; channel += side) {
      if (!is_noise(channel) || !is_noise(channel + side)) continue;
      const double difference = sample(channel + side) - sample(channel);
      total += sample(channel);
      squares += difference * difference;
      ++pairs;
    }
    return pairs < kLeastPairs ? Noise{} : Noise{total / pairs, std::sqrt(squares / (2 * pairs))};
  }

 private:
  [[nodiscard]] double sample(i64 channel) const {
    return spectra_.samples.at<double>((frame_ * spectra_.pitch) + static_cast<u64>(channel));
  }

  const Spectra& spectra_;
  const CarrierCells& cells_;
  u64 frame_;
};

// A sum of cells, in sigmas.
struct Excess {
  double total = 0;
  double count = 0;

  void add(double mean, double cells) {
    total += mean * cells;
    count += cells;
  }
};

}  // namespace

Prominence prominence_of(const Track& track, const Spectra& spectra, const CarrierCells& cells) {
  struct Side {
    i64 step;
    Excess all{};
    Excess clear{};  // of the frames in which the flank meets no other carrier
  };
  std::array sides{Side{-track.width}, Side{track.width}};
  Prominence prominence{HUGE_VAL};
  Excess levels;
  for (u64 frame = 0; frame < spectra.frames; ++frame) {
    const Spectrum spectrum(spectra, cells, frame);
    const i64 first = track.first_channel(frame, cells.frames);
    const Spectrum::Box own = spectrum.box(first, track.width, /*with_carriers=*/false);
    const Spectrum::Noise noise = std::ranges::max(
        {spectrum.noise(first - 2, -1), spectrum.noise(first + track.width + 1, 1)}, {}, &Spectrum::Noise::deviation);
    prominence.meets_carrier = prominence.meets_carrier || own.meets_carrier;
    if (own.count == 0 || noise.deviation == 0) continue;
    levels.add(noise.level / noise.deviation, own.count);
    for (Side& side : sides) {
      const Spectrum::Box flank = spectrum.flank(first, side.step);
      if (flank.count == 0) continue;
      side.all.add((own.mean - flank.mean) / noise.deviation, own.count);
      if (!flank.meets_carrier) side.clear.add((own.mean - flank.mean) / noise.deviation, own.count);
    }
  }
  for (const Side& side : sides) {
    // A carrier that crosses the track spoils a few frames. One that runs beside it is part of the ground.
    const Excess& excess = 2 * side.clear.count > side.all.count ? side.clear : side.all;
    if (excess.count != 0)
      prominence.snr = std::min(prominence.snr, excess.total * std::sqrt(side.all.count) / excess.count);
  }
  // Even the square of one real voltage has a mean of 0.7 deviations.
  if (2 * levels.total > levels.count) prominence.powers = levels.total * levels.total / levels.count;
  return prominence;
}

}  // namespace sluice
