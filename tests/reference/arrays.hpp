// What the plain loops of the kernel tests are written with.
#pragma once

#include <algorithm>
#include <complex>
#include <numbers>

#include "tests/reference/data.hpp"

namespace sluice::test {

// Many series along the middle axis of [outer][length][inner].
struct SeriesArray {
  u64 outer;
  u64 length;
  u64 inner;
  std::vector<Real> values;

  [[nodiscard]] u64 size() const { return outer * length * inner; }
  [[nodiscard]] Real at(u64 row, u64 position, u64 series) const {
    return values.at((((row * length) + position) * inner) + series);
  }
  // The values of one series from `begin` to before `end`, as far as it goes, without its NaNs.
  [[nodiscard]] std::vector<Real> numbers_in(u64 row, u64 begin, u64 end, u64 series) const {
    std::vector<Real> numbers;
    for (u64 position = begin; position < std::min(end, length); ++position) {
      if (!std::isnan(at(row, position, series))) numbers.push_back(at(row, position, series));
    }
    return numbers;
  }
};

inline Real sum_of(const std::vector<Real>& values) {
  Real sum = 0;
  for (const Real value : values) sum += value;
  return sum;
}

// The two middle values, which for an odd number are the same. There must be some.
inline std::pair<Real, Real> middle_of(std::vector<Real> values) {
  std::ranges::sort(values);
  return {values[(values.size() - 1) / 2], values[values.size() / 2]};
}

using Complex = std::complex<double>;

inline Complex phasor(double turns) {
  return std::polar(1.0, 2 * std::numbers::pi * turns);
}

// The unscaled Fourier transform, by its definition. `sign` is that of the exponent.
inline std::vector<Complex> plain_dft(const std::vector<Complex>& samples, double sign = -1) {
  const u64 length = samples.size();
  std::vector<Complex> roots;
  for (u64 step = 0; step < length; ++step)
    roots.push_back(phasor(sign * static_cast<double>(step) / static_cast<double>(length)));
  std::vector<Complex> bins(length);
  for (u64 bin = 0; bin < length; ++bin) {
    for (u64 time = 0; time < length; ++time) bins[bin] += samples[time] * roots[bin * time % length];
  }
  return bins;
}

// Swaps the halves of a spectrum, which moves frequency 0 between its start and its middle.
inline std::vector<Complex> swap_halves(std::vector<Complex> bins) {
  std::ranges::rotate(bins, bins.begin() + (std::ssize(bins) / 2));
  return bins;
}

// From values that are the two parts of each sample in turn.
inline Complex complex_at(const std::vector<Real>& parts, u64 sample) {
  return {static_cast<double>(parts.at(2 * sample)), static_cast<double>(parts.at((2 * sample) + 1))};
}

}  // namespace sluice::test
