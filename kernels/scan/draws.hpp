// Random draws that depend only on a key and a counter, and so on neither the device nor the order of the work.
#pragma once

#include <algorithm>
#include <cmath>

#include "sluice/kernels/base/split_mix.hpp"
#include "sluice/kernels/scan/score.hpp"

namespace sluice {

struct Draws {
  u64 key = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE u64 bits(u64 counter) const { return split_mix(key + (counter * kSplitMixStep)); }
  [[nodiscard]] SLUICE_HOST_DEVICE Draws branch(u64 counter) const { return {bits(counter)}; }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 below(u64 end, u64 counter) const {
    return static_cast<u64>((u128{bits(counter)} * end) >> 64U);
  }
  // Never 0 or 1.
  [[nodiscard]] SLUICE_HOST_DEVICE double share(u64 counter) const {
    return (static_cast<double>(bits(counter) >> 12U) + 0.5) * 0x1p-52;
  }
};

// Where each of 0 to `count` - 1 goes in a random order, found with no table: a Feistel network, repeated until it
// lands in range.
class Shuffle {
 public:
  explicit Shuffle(u64 count)
      : count_(count), half_bits_(std::max((static_cast<u32>(std::bit_width(count)) + 1) / 2, 4U)) {}

  [[nodiscard]] SLUICE_HOST_DEVICE u64 place_of(u64 item, Draws draws) const {
    constexpr u64 kRounds = 8;
    do {
      u64 left = item >> half_bits_;
      u64 right = item - (left << half_bits_);
      for (u64 round = 0; round < kRounds; round += 2) {
        left ^= draws.bits((right * kRounds) + round) >> (64 - half_bits_);
        right ^= draws.bits((left * kRounds) + round + 1) >> (64 - half_bits_);
      }
      item = (left << half_bits_) | right;
    } while (item >= count_);
    return item;
  }

 private:
  u64 count_;
  u32 half_bits_;  // with fewer than 4, so few rounds would not mix
};

// ln k!, by Stirling's series once k has been raised enough for that.
SLUICE_HOST_DEVICE inline double log_factorial(double k) {
  double raised_by = 1;
  while (k < 12) raised_by *= ++k;
  const double over_square = 1 / (k * k);
  const double tail = ((1.0 / 12) - (over_square * ((1.0 / 360) - (over_square / 1260)))) / k;
  constexpr double kHalfLogTwoPi = 0.9189385332046727;
  return ((k + 0.5) * portable_log(k)) - k + kHalfLogTwoPi + tail - (raised_by == 1 ? 0 : portable_log(raised_by));
}

// For a mean under 10: counts the waits between successes that fit.
SLUICE_HOST_DEVICE inline u32 draw_rare_successes(double trials, double chance, Draws draws) {
  const double log_failure = chance < 1e-8 ? -chance : portable_log(1 - chance);
  u32 successes = 0;
  for (double used = 0;; ++successes) {
    used += std::floor(portable_log(draws.share(successes)) / log_failure) + 1;
    if (used > trials) return successes;
  }
}

// Transformed rejection with a squeeze (Hörmann 1993), for a chance up to a half and a mean of 10 or more.
SLUICE_HOST_DEVICE inline u32 draw_many_successes(double trials, double chance, Draws draws) {
  const double deviation = std::sqrt(trials * chance * (1 - chance));
  const double b = 1.15 + (2.53 * deviation);
  const double a = (0.0248 * b) + (0.01 * chance) - 0.0873;
  for (u64 counter = 0;; counter += 2) {
    const double across = draws.share(counter) - 0.5;
    const double height = draws.share(counter + 1);
    const double to_edge = 0.5 - std::abs(across);
    const double count = std::floor((((2 * a / to_edge) + b) * across) + (trials * chance) + 0.5);
    if (count < 0 || count > trials) continue;
    if (to_edge >= 0.07 && height <= 0.92 - (4.2 / b)) return static_cast<u32>(count);
    const double mode = std::floor((trials + 1) * chance);
    const double hat = (2.83 + (5.1 / b)) * deviation / ((a / (to_edge * to_edge)) + b);
    const double log_of_share = log_factorial(mode) + log_factorial(trials - mode) - log_factorial(count) -
                                log_factorial(trials - count) + ((count - mode) * portable_log(chance / (1 - chance)));
    if (portable_log(height * hat) <= log_of_share) return static_cast<u32>(count);
  }
}

// How many of the trials succeed, each with a chance of `part` in `whole`.
SLUICE_HOST_DEVICE inline u32 draw_binomial(u32 trials, u64 part, u64 whole, Draws draws) {
  const u64 lesser = std::min(part, whole - part);
  u32 count = 0;
  if (trials != 0 && lesser != 0) {
    const double chance = static_cast<double>(lesser) / static_cast<double>(whole);
    count =
        trials * chance < 10 ? draw_rare_successes(trials, chance, draws) : draw_many_successes(trials, chance, draws);
  }
  return lesser == part ? count : trials - count;
}

}  // namespace sluice
