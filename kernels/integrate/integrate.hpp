// Sums consecutive frames into fewer.
#pragma once

#include <vector>

#include "sluice/kernels/integrate/groups.hpp"

namespace sluice {

// Sum s adds rows [s * length, (s + 1) * length) of [rows][columns].
struct IntegrationShape {
  SampleType type{};
  SampleType sum_type{};  // float32 or float64
  bool compensated = false;
  u64 columns = 1;
  u64 length = 1;
  // After every so many sums, the samples have this many more rows, which have no number and are passed over.
  u64 sums_between_skips = 1;
  u64 skip = 0;
  bool fills = true;  // whether a NaN counts as the mean of the others, or spoils its sum
};

// Jobs come in order, and the scratch memory carries the unfinished sum from one to the next.
struct IntegrationJob {
  LaneReader samples;  // from row `begin` on
  std::byte* scratch;
  std::byte* output;
  u64 begin;
  u64 end;
  bool starts_afresh = false;  // the rows before `begin` count for nothing
  bool cuts_short = false;     // the sum that is unfinished at `end` is put out too
};

class Integrator {
 public:
  Integrator() = default;
  Integrator(const IntegrationShape& shape, u64 most_rows);

  [[nodiscard]] u64 scratch_bytes() const;
  void run(const Queue& queue, const IntegrationJob& job) const;

 private:
  template <class Real>
  void run_as(const Queue& queue, const IntegrationJob& job) const;

  IntegrationShape shape_;
  std::vector<TreeLevel> levels_;
  std::vector<u64> most_groups_;  // that a job finishes at each level but the last
};

}  // namespace sluice
