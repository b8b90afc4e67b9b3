// The cosine transform of each power spectrum, by Makhoul's method: reorder, take a real FFT, and turn each term.
#pragma once

#include "sluice/kernels/chirp/fft_rows.hpp"
#include "sluice/kernels/chirp/strongest.hpp"

namespace sluice {

// The even bins, then the odd ones backwards.
struct UnzipBins {
  PowerRows powers;
  float* out;
  u64 out_pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const auto* bins = reinterpret_cast<const Pair<float>*>(powers.row(row)) + column;
    PerLane<float, Lanes> even;
    PerLane<float, Lanes> odd;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const Pair<float> two = bins[lane];
      even[lane] = two.first;
      odd[lane] = two.second;
    }
    float* to = out + (row * out_pitch);
    store(even, to + column);
    for (u32 lane = 0; lane < Lanes; ++lane) to[powers.length - 1 - column - lane] = odd[lane];
  }
};

struct LagPowers {
  static constexpr SignalKind kKind = SignalKind::autocorr;
  static constexpr u32 kFirstRank = ReportOrder::kLastRank / 2;

  const Pair<float>* terms;
  u64 pitch;
  const Pair<float>* turns;

  [[nodiscard]] SLUICE_HOST_DEVICE float at(u64 row, u64 lag) const {
    const Pair<float> term = terms[(row * pitch) + lag];
    const Pair<float> turn = turns[lag];
    const float cosine_term = (term.first * turn.first) + (term.second * turn.second);
    return cosine_term * cosine_term;
  }
};

// The strongest lags of each spectrum.
class AutocorrelationSearch final : public PowerSearch {
 public:
  // `fft` is real, and of that length.
  AutocorrelationSearch(u32 length, const PeakTest& test, std::unique_ptr<Fft> fft, std::vector<std::byte>& constants);

  [[nodiscard]] u64 scratch_bytes(u64 most_rows) const override;
  void run(const PowerJob& job) const override;

 private:
  u32 length_;
  PeakTest test_;
  std::unique_ptr<Fft> fft_;
  ConstantTable<Pair<float>> turns_;
};

}  // namespace sluice
