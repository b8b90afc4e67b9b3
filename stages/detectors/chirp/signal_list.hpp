// Collects the signals that the chirp search reports.
#pragma once

#include "sluice/kernels/chirp/chirp_bank.hpp"
#include "sluice/pipeline/archive.hpp"

namespace sluice {

// The first signals of one series in the order of reports, and the best of each kind, whatever order they are found in.
// Taking the same finding twice changes nothing, so a step can be repeated.
class SignalList {
 public:
  SignalList() = default;
  SignalList(u64 most, float least_pulse_score);

  [[nodiscard]] bool overflowed() const { return signals_.size() == most_; }
  [[nodiscard]] std::span<const Finding> signals() const { return signals_; }
  // None after an overflow.
  [[nodiscard]] std::vector<Finding> bests() const;

  [[nodiscard]] Sieve sieve() const;
  // Returns false if the step must be repeated, with the new sieve.
  bool take(const ChirpResults& results);

  void keep(Archive& state);

 private:
  void enlist(const Finding& finding);

  u64 most_ = 0;
  std::vector<Finding> signals_;
  std::array<Finding, kSignalKinds> best_;  // with bin 0, only a score to beat
  Finding gaussian_before_step_;
  u64 first_gaussian_candidate_ = kUnbounded;
  u64 first_gaussian_report_ = kUnbounded;
};

}  // namespace sluice
