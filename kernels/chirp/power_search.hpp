// What the five searches of dechirped power spectra have in common.
#pragma once

#include <span>
#include <vector>

#include "sluice/kernels/chirp/findings.hpp"
#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/device/device.hpp"

namespace sluice {

// One chirp rate at one FFT length.
struct ChirpPair {
  double turns = 0;  // of the phase, for each sample squared
  u32 number = 0;    // in the schedule
  u32 length = 0;
  bool has_pulses = false;
  // The phase's second difference along a strand. ChirpBank sets it.
  float bend_cosine = 1;
  float bend_sine = 0;
};

// Consecutive power spectra of some pairs of one length. Rows are numbered by pair, then by time.
struct PowerRows {
  const float* values = nullptr;  // of the first row
  const ChirpPair* pairs = nullptr;
  u32 length = 0;
  u32 pitch = 0;
  u32 spectra = 0;  // of each pair
  u32 first_row = 0;
  u32 rows = 0;

  [[nodiscard]] u64 whole_pairs() const { return rows / spectra; }
  [[nodiscard]] SLUICE_HOST_DEVICE const float* row(u64 index) const { return values + (index * pitch); }
};

// Rows a power of two apart would share a few sets of the cache when one bin is read through time.
constexpr u32 pitch_of_powers(u32 length) {
  return length < 512 ? length : length + 32;
}

struct PowerJob {
  const Queue& queue;
  PowerRows powers;
  u64 pairs_with_pulses;  // they come first
  const Desk& desk;
  std::byte* scratch;
  const std::byte* constants;
};

// A search at one FFT length.
class PowerSearch : Immovable {
 public:
  virtual ~PowerSearch() = default;
  [[nodiscard]] virtual u64 scratch_bytes(u64 most_rows) const = 0;
  virtual void run(const PowerJob& job) const = 0;
};

}  // namespace sluice
