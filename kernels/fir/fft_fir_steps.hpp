// What comes before, between and after the two FFTs of a long filter. A row of the grid is one batch of one series.
#pragma once

#include "sluice/kernels/fir/fft_fir.hpp"

namespace sluice {

// Rows are numbered by `outer`, then batch, then `inner`. A row holds real and imaginary parts in turn.
struct FftFirRows {
  FirShape shape;
  FftFirSize size;
  u64 skipped;
  u64 first_row;
  WideDivisor batches;
  WideDivisor inner;

  struct Place {
    u64 outer;
    u64 series;
    u64 position;  // that of a skipped output has wrapped round, and so lies past any series
  };

  [[nodiscard]] u64 count() const { return shape.outer * batches.value() * shape.inner; }

  [[nodiscard]] SLUICE_HOST_DEVICE Place place_of(u64 row, u64 column) const {
    const u64 batch = inner.quotient(first_row + row);
    const u64 outer = batches.quotient(batch);
    return {outer, first_row + row - (batch * shape.inner),
            ((batch - (outer * batches.value())) * size.batch()) + column - skipped};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u64 element_of(const Place& place, u64 length) const {
    return (((place.outer * length) + place.position) * shape.inner) + place.series;
  }

  // Whether all these lanes lie in the series, and next to each other in memory.
  [[nodiscard]] SLUICE_HOST_DEVICE bool adjoin(const Place& place, u32 lanes, u64 length) const {
    return shape.inner == 1 && place.position < length && place.position + lanes <= length;
  }
};

template <class Real>
struct GatherStretches {
  static constexpr u32 kGpuLanes = 4;

  FftFirRows rows;
  AnySamples from;
  Real* to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    PerLane<Real, 2 * Lanes> pairs;
    FftFirRows::Place place = rows.place_of(row, column);
    for (u32 part = 0; part < 2; ++part, place.position += rows.size.stretch) {
      const PerLane<Real, Lanes> values = samples_from<Lanes>(place, column);
      for (u32 lane = 0; lane < Lanes; ++lane) pairs[(2 * lane) + part] = values[lane];
    }
    store(pairs, to + (2 * ((row * rows.size.length) + column)));
  }

 private:
  // A row ends in zeros, even if more samples are at hand: they would make its rounding depend on the block.
  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> samples_from(const FftFirRows::Place& place, u64 column) const {
    const u64 length = rows.shape.length;
    const u64 needed = rows.size.stretch + rows.shape.taps - 1;
    const u64 first = rows.element_of(place, length);
    if (column + Lanes <= needed && rows.adjoin(place, Lanes, length)) return from.load<Real, Lanes>(first);
    PerLane<Real, Lanes> values;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const bool exists = column + lane < needed && place.position + lane < length;
      values[lane] = exists ? from.at<Real>(first + (lane * rows.shape.inner)) : 0;
    }
    return values;
  }
};

// It writes the conjugate of each product, so that a second forward FFT gives the conjugate of the inverse.
template <class Real>
struct MultiplySpectra {
  static constexpr u32 kGpuLanes = 2;

  const Real* spectra;
  const Real* filter;
  Real* to;
  u64 length;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 first = 2 * ((row * length) + column);
    const auto bins = load_vector<2 * Lanes>(spectra + first);
    const auto gains = load_vector<2 * Lanes>(filter + (2 * column));
    PerLane<Real, 2 * Lanes> products;
    for (u32 real = 0; real < 2 * Lanes; real += 2) {
      products[real] = (bins[real] * gains[real]) - (bins[real + 1] * gains[real + 1]);
      products[real + 1] = -((bins[real] * gains[real + 1]) + (bins[real + 1] * gains[real]));
    }
    store(products, to + first);
  }
};

// A NaN or an infinity spreads over its whole row. Such outputs are summed directly, so it spoils only its windows.
SLUICE_HOST_DEVICE inline double sum_directly(const AnySamples& from, const double* taps, const FirShape& shape,
                                              u64 oldest) {
  double sum = 0;
  for (u64 tap = 0; tap < shape.taps && !std::isnan(sum); ++tap)
    sum = add_product(sum, taps[tap], from.at<double>(oldest + ((shape.taps - 1 - tap) * shape.inner)));
  return sum;
}

template <class Real>
struct ScatterStretches {
  static constexpr u32 kGpuLanes = 4;

  FftFirRows rows;
  const Real* conjugates;
  Real* to;
  AnySamples from;
  const double* taps;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const auto pairs = load_vector<2 * Lanes>(conjugates + (2 * ((row * rows.size.length) + column)));
    FftFirRows::Place place = rows.place_of(row, column);
    for (u32 part = 0; part < 2; ++part, place.position += rows.size.stretch) {
      PerLane<Real, Lanes> values;
      for (u32 lane = 0; lane < Lanes; ++lane) values[lane] = part == 0 ? pairs[2 * lane] : -pairs[(2 * lane) + 1];
      put(values, place);
    }
  }

 private:
  template <size_t Lanes>
  SLUICE_HOST_DEVICE void put(const std::array<Real, Lanes>& values, const FftFirRows::Place& place) const {
    const u64 outputs = rows.shape.outputs();
    const u64 first = rows.element_of(place, outputs);
    u32 spoilt = 0;
    for (const Real value : values) spoilt += std::isfinite(value) ? 0U : 1U;
    if (spoilt == 0 && rows.adjoin(place, Lanes, outputs)) return store(values, to + first);
    const u64 oldest = rows.element_of(place, rows.shape.length);
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const u64 step = lane * rows.shape.inner;
      if (place.position + lane < outputs)
        to[first + step] = std::isfinite(values[lane])
                               ? values[lane]
                               : static_cast<Real>(sum_directly(from, taps, rows.shape, oldest + step));
    }
  }
};

// All of the above in one GPU kernel, for FFTs of FftFirSize::kTileLength on samples that a float holds.
struct TileFft {
  FftFirRows rows;
  AnySamples from;
  float* to;
  const float* filter;
  const float* twiddles;
  const double* taps;
};

std::vector<float> tile_fft_twiddles();
void run_tile_fft(const Queue& queue, u64 rows, const TileFft& job);

}  // namespace sluice
