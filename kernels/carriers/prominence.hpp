// Looks at a track in the spectra as they came. No model of the bandpass is perfect, and what it leaves over at a step
// or on a shoulder can look like a carrier in the cells. In the spectra it is no peak.
#pragma once

#include "sluice/kernels/carriers/track.hpp"

namespace sluice {

struct Prominence {
  double snr = 0;     // of the track over the higher of its two flanks
  double powers = 0;  // that the noise along it sums, as its level and deviation show; 0 if the samples are no powers
  bool meets_carrier = false;
};

// Both are in host memory. The cells say which samples have data, and which belong to other carriers.
Prominence prominence_of(const Track& track, const Spectra& spectra, const CarrierCells& cells);

}  // namespace sluice
