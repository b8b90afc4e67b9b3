// Long complex FFTs of floats on the CPU. FFTW's unmeasured plans are slow for these, and its measured ones vary.
//
// The samples are dealt out to 16 lanes, which take their FFTs side by side with no shuffling. FFTs of 16 across the
// lanes then join the results.
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/spectrum/fft.hpp"

namespace sluice {
namespace {

constexpr u64 kFftLanes = 16;

struct Phasor {
  float re;
  float im;

  Phasor operator+(Phasor other) const { return {re + other.re, im + other.im}; }
  Phasor operator-(Phasor other) const { return {re - other.re, im - other.im}; }
  Phasor operator*(Phasor other) const {
    return {(re * other.re) - (im * other.im), (re * other.im) + (im * other.re)};
  }

  static Phasor root(u64 power, u64 order) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(power) / static_cast<double>(order);
    return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
};

using Four = std::array<Phasor, 4>;

Four fft_of_four(Phasor a, Phasor b, Phasor c, Phasor d) {
  const Phasor odd = b - d;
  const Phasor turned{odd.im, -odd.re};
  return {(a + c) + (b + d), (a - c) + turned, (a + c) - (b + d), (a - c) - turned};
}

// One value of each lane.
struct LaneRow {
  std::array<float, kFftLanes> re;
  std::array<float, kFftLanes> im;

  [[nodiscard]] Phasor at(u64 lane) const { return {re[lane], im[lane]}; }
  void set(u64 lane, Phasor value) {
    re[lane] = value.re;
    im[lane] = value.im;
  }
};

using LaneSquare = std::array<LaneRow, kFftLanes>;

template <class Body>
void for_lanes(const Body& body) {
  SLUICE_INDEPENDENT_LANES
  for (u64 lane = 0; lane < kFftLanes; ++lane) body(lane);
}

class LaneFft final : public Fft {
 public:
  explicit LaneFft(u64 length) : rows_(length / kFftLanes), turns_(rows_ / 2) {
    // Those of each size lie from a quarter of that size on.
    for (u64 size = 8; size <= rows_; size *= 2) {
      for (u64 row = 0; row < size / 4; ++row)
        turns_[(size / 4) + row] = {Phasor::root(row, size), Phasor::root(2 * row, size), Phasor::root(3 * row, size)};
    }
    for (u64 row = 0; row < rows_; ++row) {
      u32 reversed = 0;
      for (u64 bit = 1; bit < rows_; bit *= 2) reversed = (2 * reversed) + ((row & bit) != 0 ? 1 : 0);
      places_.push_back(reversed);
      coarse_turns_.push_back(Phasor::root(row % kFftLanes * (row - (row % kFftLanes)), length));
    }
    for (u64 lane = 0; lane < kFftLanes; ++lane) {
      sixteenths_[lane] = Phasor::root(lane / 4 * (lane % 4), kFftLanes);
      for (u64 bin = 0; bin < kFftLanes; ++bin) fine_turns_[lane].set(bin, Phasor::root(lane * bin, length));
    }
  }

  [[nodiscard]] Batch batch() const override { return {1, rows_ * kFftLanes, rows_ * kFftLanes}; }

  void run(const Queue& /*queue*/, u64 /*rows*/, std::byte* input, std::byte* output,
           std::byte* /*work*/) const override {
    with_widest_simd([=, this] {
      auto* rows = reinterpret_cast<LaneRow*>(input);
      transform_lanes(rows);
      for (u64 bin = 0; bin < rows_; bin += kFftLanes) join_lanes(rows, bin, reinterpret_cast<float*>(output));
    });
  }

 private:
  // In place and depth first, so that most passes stay in the cache. Bins end up in bit-reversed order.
  void transform_lanes(LaneRow* rows) const {
    quarter</*kInterleaved=*/true>(rows, rows_);
    const u64 least = std::countr_zero(rows_) % 2 == 0 ? 16 : 8;
    for (u64 first = 0; first < rows_; first += least) {
      for (u64 size = rows_ / 4; size >= least; size /= 4) {
        if ((first & (size - 1)) == 0) quarter</*kInterleaved=*/false>(rows + first, size);
      }
      for (u64 row = first; row < first + least; row += least / 4)
        least == 8 ? end_two(rows + row) : end_four(rows + row);
    }
  }

  // Leaves four FFTs of a quarter of the size to be done.
  template <bool kInterleaved>
  void quarter(LaneRow* rows, u64 size) const {
    const u64 step = size / 4;
    for (u64 row = 0; row < step; ++row) {
      const std::array<Phasor, 3> turns = turns_[step + row];
      LaneRow* first = rows + row;
      if constexpr (kInterleaved) {
        for (u64 part = 0; part < 4; ++part) separate(first[part * step]);
      }
      for_lanes([&](u64 lane) {
        const Four bins =
            fft_of_four(first->at(lane), first[step].at(lane), first[2 * step].at(lane), first[3 * step].at(lane));
        first->set(lane, bins[0]);
        first[step].set(lane, bins[2] * turns[1]);
        first[2 * step].set(lane, bins[1] * turns[0]);
        first[3 * step].set(lane, bins[3] * turns[2]);
      });
    }
  }

  static void separate(LaneRow& row) {
    const auto* values = reinterpret_cast<const float*>(&row);
    LaneRow separated;
    for_lanes([&](u64 lane) { separated.set(lane, {values[2 * lane], values[(2 * lane) + 1]}); });
    for_lanes([&](u64 lane) { row.set(lane, separated.at(lane)); });
  }

  static void end_two(LaneRow* rows) {
    for_lanes([&](u64 lane) {
      const Phasor difference = rows[0].at(lane) - rows[1].at(lane);
      rows[0].set(lane, rows[0].at(lane) + rows[1].at(lane));
      rows[1].set(lane, difference);
    });
  }

  static void end_four(LaneRow* rows) {
    for_lanes([&](u64 lane) {
      const Four bins = fft_of_four(rows[0].at(lane), rows[1].at(lane), rows[2].at(lane), rows[3].at(lane));
      rows[0].set(lane, bins[0]);
      rows[1].set(lane, bins[2]);
      rows[2].set(lane, bins[1]);
      rows[3].set(lane, bins[3]);
    });
  }

  // Sixteen bins of every lane, from `first` on. Transposed, each bin has a lane and each lane a row.
  void join_lanes(const LaneRow* rows, u64 first, float* output) const {
    std::array<float, kFftLanes * kFftLanes> reals;
    std::array<float, kFftLanes * kFftLanes> imaginaries;
    for (u64 bin = 0; bin < kFftLanes; ++bin) {
      const LaneRow& row = rows[places_[first + bin]];
      for_lanes([&](u64 lane) {
        reals[(bin * kFftLanes) + lane] = row.re[lane];
        imaginaries[(bin * kFftLanes) + lane] = row.im[lane];
      });
    }
    LaneSquare square;
    for_lanes([&](u64 bin) {
#pragma GCC unroll 16
      for (u64 lane = 0; lane < kFftLanes; ++lane) square[lane].re[bin] = reals[(bin * kFftLanes) + lane];
    });
    for_lanes([&](u64 bin) {
#pragma GCC unroll 16
      for (u64 lane = 0; lane < kFftLanes; ++lane) square[lane].im[bin] = imaginaries[(bin * kFftLanes) + lane];
    });
    for (u64 row = 0; row < 4; ++row) {
      for_lanes([&](u64 bin) {
        const auto turned = [&](u64 lane) {
          return square[lane].at(bin) * (fine_turns_[lane].at(bin) * coarse_turns_[first + lane]);
        };
        const Four bins = fft_of_four(turned(row), turned(row + 4), turned(row + 8), turned(row + 12));
        square[row].set(bin, bins[0]);
        for (u64 part = 1; part < 4; ++part)
          square[row + (4 * part)].set(bin, bins[part] * sixteenths_[row + (4 * part)]);
      });
    }
    for (u64 row = 0; row < 4; ++row) {
      const LaneRow* four = &square[4 * row];
      for_lanes([&](u64 bin) {
        const Four bins = fft_of_four(four[0].at(bin), four[1].at(bin), four[2].at(bin), four[3].at(bin));
        for (u64 part = 0; part < 4; ++part) {
          float* to = output + (2 * (first + ((row + (4 * part)) * rows_)));
          to[2 * bin] = bins[part].re;
          to[(2 * bin) + 1] = bins[part].im;
        }
      });
    }
  }

  u64 rows_;
  std::vector<std::array<Phasor, 3>> turns_;
  std::vector<u32> places_;  // the row that holds each bin of the lanes
  // A lane's bin is turned by the product of these: one for its group of sixteen, one for its place there.
  std::vector<Phasor> coarse_turns_;
  LaneSquare fine_turns_{};
  std::array<Phasor, kFftLanes> sixteenths_{};
};

}  // namespace

std::unique_ptr<Fft> plan_lane_fft(u64 length) {
  return std::make_unique<LaneFft>(length);
}

}  // namespace sluice
