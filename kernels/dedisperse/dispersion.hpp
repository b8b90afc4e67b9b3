// Which DMs to try, and how to sum along them.
#pragma once

#include "sluice/kernels/shift_sum/shift_sum.hpp"

namespace sluice {

// In s MHz^2 cm^3 / pc.
inline constexpr double kDispersionConstant = 4148.808;

class Dispersion {
 public:
  Dispersion(const std::vector<double>& megahertz, double frame_seconds, double constant);

  // The frames from the highest frequency to the lowest.
  [[nodiscard]] double sweep(double dm) const { return dm * sweep_per_dm_; }

  // The DM at which a narrow pulse, dedispersed at `dm`, is wider by the factor `tolerance` (Levin 2012).
  [[nodiscard]] double trial_after(double dm, double tolerance) const;

  // One level that sums every channel at its nearest frame. `dms` ascend.
  [[nodiscard]] std::vector<SumLevel> exact_sums(const std::vector<double>& dms) const;
  // Two levels, in which neighbouring trials share the sums of each subband; or the exact one, if that costs little
  // more.
  [[nodiscard]] std::vector<SumLevel> quick_sums(const std::vector<double>& dms) const;

 private:
  void add_subband(const std::vector<double>& dms, u32 first, u32 end, std::vector<SumLevel>& levels) const;

  std::vector<double> delay_per_dm_;  // in frames, for each channel
  double sweep_per_dm_;
  double smear_per_dm_;  // across one channel at the centre of the band
  double narrowest_;     // pulse, with the sampling
};

}  // namespace sluice
