// The cosine transform of each power spectrum, by Makhoul's method: reorder, take a real FFT, and turn each term.
// The real FFT is a complex one of half the length, whose untangling is merged with that turn.
#pragma once

#include "sluice/kernels/chirp/strongest.hpp"
#include "sluice/kernels/spectrum/fft_rows.hpp"

namespace sluice {

// The even bins, then the odd ones backwards.
struct UnzipBins {
  PowerRows powers;
  float* out;
  u64 out_pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 quad) const {
    constexpr u64 kCount = u64{kQuad} * Lanes;
    const u64 first = kQuad * quad;
    const auto bins = load_quads<2 * kCount>(powers.row(row) + (2 * first));
    PerLane<float, kCount> even;
    PerLane<float, kCount> odd;
    for (u64 index = 0; index < kCount; ++index) {
      even[index] = bins[2 * index];
      odd[kCount - 1 - index] = bins[(2 * index) + 1];
    }
    float* to = out + (row * out_pitch);
    store_quads(even, to + first);
    store_quads(odd, to + powers.length - first - kCount);
  }
};

// A lag's cosine term is a weighted sum of the parts of one FFT term and of its mirror image.
struct alignas(kQuad * sizeof(float)) LagWeights {
  float real;
  float imaginary;
  float mirrored_real;
  float mirrored_imaginary;
};

struct LagPowers {
  static constexpr SignalKind kKind = SignalKind::autocorr;
  static constexpr u32 kFirstRank = ReportOrder::kLastRank / 2;

  const Pair<float>* terms;
  u64 pitch;
  u64 lags;
  const LagWeights* weights;

  [[nodiscard]] SLUICE_HOST_DEVICE float first(u64 row) const {
    return power(0, terms[row * pitch], terms[row * pitch]);
  }

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<float, Lanes> from(u64 row, u64 lag) const {
    // In a loop of their own, since the compiler does not vectorise reading pairs backwards.
    const Pair<float>* images = terms + (row * pitch) + lags - lag - (Lanes - 1);
    PerLane<float, Lanes> reals;
    PerLane<float, Lanes> imaginaries;
    SLUICE_INDEPENDENT_LANES
    for (u64 lane = 0; lane < Lanes; ++lane) {
      reals[Lanes - 1 - lane] = images[lane].first;
      imaginaries[Lanes - 1 - lane] = images[lane].second;
    }
    PerLane<float, Lanes> values;
    SLUICE_INDEPENDENT_LANES
    for (u64 lane = 0; lane < Lanes; ++lane)
      values[lane] = power(lag + lane, terms[(row * pitch) + lag + lane], {reals[lane], imaginaries[lane]});
    return values;
  }

 private:
  [[nodiscard]] SLUICE_HOST_DEVICE float power(u64 lag, const Pair<float>& term, const Pair<float>& image) const {
    const LagWeights& weight = weights[lag];
    const float sum = ((term.first * weight.real) + (term.second * weight.imaginary)) +
                      ((image.first * weight.mirrored_real) + (image.second * weight.mirrored_imaginary));
    return sum * sum;
  }
};

// The strongest lags of each spectrum.
class AutocorrelationSearch final : public PowerSearch {
 public:
  // `fft` is complex, and of half that length.
  AutocorrelationSearch(u32 length, const PeakTest& test, std::unique_ptr<Fft> fft, std::vector<std::byte>& constants);

  [[nodiscard]] u64 scratch_bytes(u64 most_rows) const override;
  void run(const PowerJob& job) const override;

 private:
  u32 length_;
  PeakTest test_;
  std::unique_ptr<Fft> fft_;
  ConstantTable<LagWeights> weights_;
};

}  // namespace sluice
