// What comes before, between and after the two FFTs that smooth a chunk.
//
// The first transform should have a positive exponent, so its input and its output are conjugated. Negating every
// other sample, before the first and after the second, puts the bins in order from the most negative frequency.
#pragma once

#include <cmath>

#include "sluice/kernels/spectrum/steps.hpp"
#include "sluice/kernels/spectrum/voltage.hpp"

namespace sluice {

// A row is one chunk of one series. Rows are numbered by chunk, then series.
struct ChunkRows {
  u64 chunk;
  u64 series;
  u64 lead;  // the frames of the first chunk that come before the samples
  u64 frames;
  u64 first_row;

  // Counted from the start of the first chunk.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 start_of(u64 row) const { return (first_row + row) / series * chunk; }
  [[nodiscard]] SLUICE_HOST_DEVICE bool holds(u64 place) const { return place >= lead && place < lead + frames; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 sample_at(u64 row, u64 place) const {
    return ((place - lead) * series) + ((first_row + row) % series);
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 frames_in(u64 row) const {
    const u64 start = start_of(row);
    const u64 end = start + chunk < lead + frames ? start + chunk : lead + frames;
    return end - (start > lead ? start : lead);
  }
};

template <class Real>
struct GatherChunks {
  static constexpr u32 kGpuLanes = 2;

  AnySamples samples;
  ChunkRows layout;
  Pair<Real>* rows;
  u64 pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 start = layout.start_of(row);
    for (u64 at = column; at < column + Lanes; ++at) {
      Pair<Real> value{0, 0};
      if (layout.holds(start + at)) {
        const PerLane<Real, 2> parts = voltage_at<Real>(samples, layout.sample_at(row, start + at));
        const Real sign = at % 2 == 0 ? 1 : -1;
        if (std::isfinite(parts[0]) && std::isfinite(parts[1])) value = {sign * parts[0], -sign * parts[1]};
      }
      rows[(row * pitch) + at] = value;
    }
  }
};

// For each row, the power before each position from 0 to the chunk's length. It is kept in two levels, so that no
// thread's loop is much longer than the square root of that length.
struct PowerPrefixes {
  double* in_group;
  double* before_group;
  u64 groups;
  u32 group_bits;

  [[nodiscard]] SLUICE_HOST_DEVICE double between(u64 row, u64 first, u64 end) const {
    const double* coarse = before_group + (row * groups);
    const double* fine = in_group + ((row * groups) << group_bits);
    return (coarse[end >> group_bits] - coarse[first >> group_bits]) + (fine[end] - fine[first]);
  }
};

// Fills in the prefixes of some spectra.
template <class Real>
struct SumPowers {
  const Pair<Real>* spectra;
  u64 pitch;
  u64 rows;
  u64 chunk;
  PowerPrefixes prefixes;

  [[nodiscard]] SLUICE_HOST_DEVICE double power(u64 row, u64 bin) const {
    if (bin >= chunk) return 0;
    const Pair<Real> value = spectra[(row * pitch) + bin];
    const double real = value.first;
    const double imaginary = value.second;
    return (real * real) + (imaginary * imaginary);
  }
};

template <class Real>
void sum_powers_on_gpu(const Queue& queue, const SumPowers<Real>& job);

template <class Real>
struct DivideByBaseline {
  static constexpr u32 kGpuLanes = 2;

  const Pair<Real>* spectra;
  u64 spectra_pitch;
  Pair<Real>* rows;
  u64 pitch;
  u64 chunk;
  u64 boxcar;
  PowerPrefixes prefixes;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    for (u64 bin = column; bin < column + Lanes; ++bin) {
      const u64 centred = bin + 1 > boxcar / 2 ? bin + 1 - (boxcar / 2) : 0;
      const u64 first = centred < chunk - boxcar ? centred : chunk - boxcar;
      const double sum = prefixes.between(row, first, first + boxcar);
      Pair<Real> flat{0, 0};
      // Finite samples can still overflow an FFT.
      if (sum > 0 && std::isfinite(sum)) {
        const double gain = std::sqrt(2 * static_cast<double>(boxcar)) / std::sqrt(sum);
        const Pair<Real> value = spectra[(row * spectra_pitch) + bin];
        flat = {static_cast<Real>(gain * value.first), static_cast<Real>(-gain * value.second)};
      }
      rows[(row * pitch) + bin] = flat;
    }
  }
};

template <class Real>
struct ScatterChunks {
  static constexpr u32 kGpuLanes = 2;

  const Pair<Real>* rows;
  u64 pitch;
  ChunkRows layout;
  Pair<float>* output;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 start = layout.start_of(row);
    const auto chunk = static_cast<double>(layout.chunk);
    // A short chunk has a whole one's energy in fewer frames.
    const double scale = std::sqrt(static_cast<double>(layout.frames_in(row)) / chunk) / chunk;
    for (u64 at = column; at < column + Lanes; ++at) {
      if (!layout.holds(start + at)) continue;
      const double factor = at % 2 == 0 ? scale : -scale;
      const Pair<Real> value = rows[(row * pitch) + at];
      output[layout.sample_at(row, start + at)] = {static_cast<float>(factor * value.first),
                                                   static_cast<float>(factor * value.second)};
    }
  }
};

}  // namespace sluice
