// Searches segments of power against time for triplets and repeating pulses.
#pragma once

#include <optional>

#include "sluice/kernels/chirp/fold_plan.hpp"
#include "sluice/kernels/chirp/triplets.hpp"

namespace sluice {

// Triplets, pulses or both.
class SegmentSearch final : public PowerSearch {
 public:
  SegmentSearch(u32 length, const SegmentShape& shape, std::optional<TripletTest> triplets,
                std::optional<double> pulse_threshold, std::vector<std::byte>& constants);

  [[nodiscard]] u64 scratch_bytes(u64 most_rows) const override;
  void run(const PowerJob& job) const override;

 private:
  u32 length_;
  SegmentShape shape_;
  std::optional<TripletTest> triplets_;
  std::optional<FoldPlan> folds_;
  ConstantTable<float> fold_levels_;
};

}  // namespace sluice
