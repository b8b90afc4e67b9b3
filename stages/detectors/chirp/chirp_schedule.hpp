// Which chirp rates are tried at which FFT lengths, in which order, and what is looked for at each.
#pragma once

#include "sluice/kernels/chirp/chirp_bank.hpp"
#include "sluice/stages/detectors/chirp/chirp_settings.hpp"

namespace sluice {

class ChirpSchedule {
 public:
  // `beam` is its width in degrees. It is left empty if the work would be absurd, which is then refused.
  ChirpSchedule(const ChirpSettings& settings, double beam, u64 series, Checker& check);

  [[nodiscard]] std::span<const ChirpPair> pairs() const { return pairs_; }
  [[nodiscard]] std::span<const LengthTests> lengths() const { return lengths_; }
  [[nodiscard]] const LengthTests& tests_at(u32 length) const;
  [[nodiscard]] u64 bytes() const { return pairs_.size() * (sizeof(ChirpPair) + sizeof(double)); }
  // In Hz/s.
  [[nodiscard]] double rate_of(u64 pair) const { return rates_[pair]; }
  // The pairs from `first` on that take about as long as `usual` ones with no folds would.
  [[nodiscard]] std::span<const ChirpPair> step_from(u64 first, u64 usual) const;

 private:
  u64 span_;
  std::vector<LengthTests> lengths_;
  std::vector<ChirpPair> pairs_;
  std::vector<double> rates_;
};

}  // namespace sluice
