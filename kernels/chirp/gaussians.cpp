#include "sluice/kernels/chirp/gaussian_fits.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {

GaussianSearch::GaussianSearch(u32 length, u32 spectra, const GaussianTest& test, std::vector<std::byte>& constants)
    : length_(length), group_(spectra / test.points), test_(test), score_(test) {
  std::vector<float> weights;
  for (u32 distance = 0; distance < test.points; ++distance) {
    const double sigmas = distance / static_cast<double>(test.sigma);
    weights.push_back(static_cast<float>(std::exp(-0.693 * sigmas * sigmas)));
    if (distance <= test.reach) core_weight_ += weights.back() * (distance == 0 ? 1.F : 2.F);
  }
  template_ = {weights, constants};
}

u64 GaussianSearch::scratch_bytes(u64 most_rows) const {
  return group_ == 1 ? 0 : most_rows / group_ * pitch_of_powers(length_) * sizeof(float);
}

void GaussianSearch::run(const PowerJob& job) const {
  const PowerRows& powers = job.powers;
  const Sieve& sieve = job.desk.sieve;
  GaussianProfiles profiles{{test_, template_.in(job.constants), core_weight_, static_cast<float>(group_)},
                            powers.values,
                            powers.pitch,
                            powers.pairs};
  if (group_ > 1) {
    auto* sums = reinterpret_cast<float*>(job.scratch);
    run_grid(job.queue, {powers.rows / group_, length_, group_}, SumSpectra{powers, group_, sums});
    profiles.sums = sums;
  }
  const Grid bins{powers.whole_pairs(), length_, u64{8} * test_.points};
  if (sieve.first_gaussian_candidate == kUnbounded)
    run_grid(job.queue, bins, FindFirstGaussian{profiles, job.desk.ledger});
  // The margin is for a tie with the best, whose score was rounded.
  const float to_beat = sieve.best[static_cast<size_t>(SignalKind::gaussian)].score;
  const double least_null = std::isinf(to_beat)
                                ? test_.null_threshold
                                : std::min<double>(score_.least_null_for(to_beat), test_.null_threshold);
  run_grid(job.queue, bins, FitGaussians{profiles, score_, static_cast<float>(0.999 * least_null), job.desk});
}

}  // namespace sluice
