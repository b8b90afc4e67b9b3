// What the five searches of dechirped power spectra have in common.
#pragma once

#include <span>
#include <vector>

#include "sluice/kernels/chirp/findings.hpp"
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

// Deals out parts of some memory. With none, it only adds up their sizes.
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T>
  T* take(u64 count) {
    T* part = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += padded(count * sizeof(T));
    return part;
  }
  [[nodiscard]] u64 used() const { return used_; }

 private:
  std::byte* memory_;
  u64 used_ = 0;
};

// An array among the constants that are copied to the device.
template <class T>
class ConstantTable {
 public:
  ConstantTable() = default;
  ConstantTable(const std::vector<T>& values, std::vector<std::byte>& constants) : offset_(padded(constants.size())) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    constants.resize(offset_ + bytes.size());
    std::ranges::copy(bytes, constants.data() + offset_);
  }

  [[nodiscard]] const T* in(const std::byte* constants) const {
    return reinterpret_cast<const T*>(constants + offset_);
  }

 private:
  u64 offset_ = 0;
};

// A search at one FFT length.
class PowerSearch : Immovable {
 public:
  virtual ~PowerSearch() = default;
  [[nodiscard]] virtual u64 scratch_bytes(u64 most_rows) const = 0;
  virtual void run(const PowerJob& job) const = 0;
};

}  // namespace sluice
