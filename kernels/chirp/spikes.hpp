// Finds the spikes of the chirp search.
#pragma once

#include "sluice/kernels/chirp/strongest.hpp"

namespace sluice {

struct BinPowers {
  static constexpr SignalKind kKind = SignalKind::spike;
  static constexpr u32 kFirstRank = 0;

  const float* powers;
  u32 pitch;

  [[nodiscard]] SLUICE_HOST_DEVICE float first(u64 row) const { return powers[row * pitch]; }

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE const float* from(u64 row, u64 bin) const {
    return powers + (row * pitch) + bin;
  }
};

// The strongest bins of each spectrum.
class SpikeSearch final : public PowerSearch {
 public:
  SpikeSearch(u32 length, const PeakTest& test) : length_(length), test_(test) {}

  [[nodiscard]] u64 scratch_bytes(u64 most_rows) const override {
    Carver scratch;
    const StrongestFinder finder(length_, most_rows, scratch);
    return scratch.used();
  }

  void run(const PowerJob& job) const override {
    Carver scratch(job.scratch);
    StrongestFinder(length_, job.powers.rows, scratch).run(job, BinPowers{job.powers.values, job.powers.pitch}, test_);
  }

 private:
  u32 length_;
  PeakTest test_;
};

}  // namespace sluice
