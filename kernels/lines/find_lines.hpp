// Finds the lines of one spectrum, at any width, on the CPU.
//
// It goes through boxes of 1, 2, 4 ... channels. A line is taken at the width that suits it best, and its channels are
// then removed, so that it neither shows again in wider boxes nor raises their baseline.
#pragma once

#include "sluice/kernels/lines/line_profile.hpp"

namespace sluice {

struct SpectralLine {
  u64 channel = 0;  // of its centroid
  u64 width = 0;    // the channels that are over half of its height
  double snr = 0;
};

// The samples are finite, and in order of channel; so are the lines. Of two that are less than `distance` channels
// apart, only the first to be found is kept.
std::vector<SpectralLine> find_lines(std::vector<LineSample> samples, double level, u64 distance);

}  // namespace sluice
