// The kernels of the Gaussian search. A vector screen passes about one position in a thousand to the exact fit.
#pragma once

#include "sluice/kernels/chirp/gaussians.hpp"
#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// A row for each point of each pair.
struct SumSpectra {
  PowerRows powers;
  u32 group;
  float* sums;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 bin) const {
    PerLane<float, Lanes> sum{};
    for (u64 spectrum = row * group; spectrum < (row + 1) * group; ++spectrum) {
      for (u32 lane = 0; lane < Lanes; ++lane) sum[lane] += powers.row(spectrum)[bin + lane];
    }
    store(sum, sums + (row * powers.pitch) + bin);
  }
};

struct GaussianModel {
  GaussianTest test;
  const float* weights;  // by distance from the position
  float core_weight;
  float group;

  [[nodiscard]] SLUICE_HOST_DEVICE float least_ratio() const { return test.peak_threshold / 3; }
  [[nodiscard]] SLUICE_HOST_DEVICE float weight(u32 point, u32 position) const {
    return weights[point > position ? point - position : position - point];
  }
  // Of the points within `distance` of a position.
  SLUICE_HOST_DEVICE static u32 begin(u32 position, u32 distance) {
    return position > distance ? position - distance : 0;
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u32 end(u32 position, u32 distance) const {
    return position + distance < test.points ? position + distance + 1 : test.points;
  }
};

struct GaussianFit {
  float floor;
  float height;
};

// One bin's points, over their mean.
class BinProfile {
 public:
  SLUICE_HOST_DEVICE BinProfile(const GaussianModel& model, const float* sums, u32 pitch)
      : model_(model), points_(model.test.points), sums_(sums), pitch_(pitch) {
    float total = 0;
    for (u32 point = 0; point < points_; ++point) total += at(point);
    scale_ = static_cast<float>(points_) / total;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE float at(u32 point) const { return sums_[u64{point} * pitch_] * scale_; }

  [[nodiscard]] SLUICE_HOST_DEVICE float highest() const {
    float most = 0;
    for (u32 point = 0; point < points_; ++point) most = at(point) > most ? at(point) : most;
    return most;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE GaussianFit fit(u32 position) const {
    const u32 reach = model_.test.reach;
    const u32 near_begin = GaussianModel::begin(position, 2 * reach);
    const u32 near_end = model_.end(position, 2 * reach);
    float floor = 0;
    for (u32 point = 0; point < points_; ++point) floor += point < near_begin || point >= near_end ? at(point) : 0;
    floor /= static_cast<float>(points_ - (near_end - near_begin));
    float height = 0;
    for (u32 point = GaussianModel::begin(position, reach); point < model_.end(position, reach); ++point)
      height += (at(point) - floor) * model_.weight(point, position);
    return {floor, height / model_.core_weight};
  }

  // Whether the fit at its brightest stretch comes halfway to a candidate's.
  [[nodiscard]] SLUICE_HOST_DEVICE bool is_promising() const {
    const GaussianTest& test = model_.test;
    u32 brightest = 0;
    float most = 0;
    for (u32 last = 0; last < points_; ++last) {
      float sum = 0;
      for (u32 point = GaussianModel::begin(last + 1, test.reach); point <= last; ++point) sum += at(point);
      if (sum > most) brightest = last;
      if (sum > most) most = sum;
    }
    const GaussianFit there =
        fit(std::clamp(GaussianModel::begin(brightest, test.reach / 2), test.edge, points_ - test.edge - 1));
    return there.height >= model_.least_ratio() / 2 * there.floor;
  }

  SLUICE_HOST_DEVICE void set_chisqrs(Finding& finding) const {
    for (u32 point = 0; point < points_; ++point) {
      const float expected = finding.peak / finding.mean * model_.weight(point, finding.place);
      const float seen = (at(point) / finding.mean) - 1;
      const float variance = 1 + (2 * std::sqrt(expected > 0 ? expected : 0));
      finding.chisqr += (seen - expected) * (seen - expected) / variance;
      finding.null_chisqr += seen * seen / variance;
    }
    finding.chisqr *= model_.group / static_cast<float>(points_);
    finding.null_chisqr *= model_.group / static_cast<float>(points_);
  }

 private:
  const GaussianModel& model_;
  u32 points_;
  const float* sums_;
  u32 pitch_;
  float scale_ = 1;
};

// The profiles of a batch: `points` rows for each pair.
struct GaussianProfiles {
  GaussianModel model;
  const float* sums;
  u32 pitch;
  const ChirpPair* pairs;

  [[nodiscard]] SLUICE_HOST_DEVICE const float* of(u64 pair, u64 bin) const {
    return sums + (pair * model.test.points * pitch) + bin;
  }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 order_of(u64 pair, u64 bin, u64 position) const {
    return ReportOrder::of(pairs[pair].number, ReportPass::gaussians, (bin * model.test.points) + position);
  }
};

// A run's first candidate need only be in a bright bin, and not be a dip.
struct FindFirstGaussian {
  GaussianProfiles profiles;
  Ledger* ledger;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 pair, u64 first_bin) const {
    const GaussianTest& test = profiles.model.test;
    for (u64 bin = first_bin == 0 ? 1 : first_bin; bin < first_bin + Lanes; ++bin) {
      if (peek(&ledger->first_gaussian_candidate) < profiles.order_of(pair, bin, 0)) return;
      const BinProfile profile(profiles.model, profiles.of(pair, bin), profiles.pitch);
      if (!(profile.highest() > test.power_threshold)) continue;
      u32 position = test.edge;
      while (position < test.points - test.edge && profile.fit(position).height < 0) ++position;
      if (position < test.points - test.edge)
        lower_to(&ledger->first_gaussian_candidate, profiles.order_of(pair, bin, position));
    }
  }
};

struct FitGaussians {
  static constexpr float kSlack = 0.99F;  // for the screen's rounding

  GaussianProfiles profiles;
  GaussianScore score;
  float least_null;  // under it, a candidate is neither reported nor the best
  Desk desk;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 pair, u64 bin) const {
    const GaussianTest& test = profiles.model.test;
    Screened<Lanes> bins = survey<Lanes>(profiles.of(pair, bin));
    for (u32 position = test.edge; position < test.points - test.edge; ++position) {
      for (u32 hits = screen(bins, position); hits != 0; hits &= hits - 1) {
        const u32 lane = Lanes == 1 ? 0 : static_cast<u32>(std::countr_zero(hits));
        if (bin + lane != 0 && may_be_uneven(bins, lane, position)) examine(pair, bin + lane, position);
      }
    }
    const u64 first = desk.sieve.first_gaussian_candidate;
    if (first >= profiles.order_of(pair, bin, 0) && first <= profiles.order_of(pair, bin + Lanes - 1, test.points - 1))
      examine(pair, ReportOrder::item_of(first) / test.points, ReportOrder::item_of(first) % test.points);
  }

 private:
  // Floors and heights are over the bin's mean.
  template <u32 Lanes>
  struct Screened {
    const float* sums;
    PerLane<float, Lanes> scale{};
    PerLane<float, Lanes> spread{};  // the sum of squares about the mean
    PerLane<float, Lanes> far{};     // the sum of the points that make the floor
    u32 near_begin = 0;              // the points that do not
    u32 near_end = 0;
    PerLane<float, Lanes> floor{};
    PerLane<float, Lanes> height{};
  };

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE const float* row_of(const Screened<Lanes>& bins, u32 point) const {
    return bins.sums + (u64{point} * profiles.pitch);
  }

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE Screened<Lanes> survey(const float* sums) const {
    const u32 points = profiles.model.test.points;
    Screened<Lanes> bins{sums};
    for (u32 point = 0; point < points; ++point) {
      for (u32 lane = 0; lane < Lanes; ++lane) bins.far[lane] += row_of(bins, point)[lane];
    }
    for (u32 lane = 0; lane < Lanes; ++lane) bins.scale[lane] = static_cast<float>(points) / bins.far[lane];
    for (u32 point = 0; point < points; ++point) {
      for (u32 lane = 0; lane < Lanes; ++lane) {
        const float deviation = (row_of(bins, point)[lane] * bins.scale[lane]) - 1;
        bins.spread[lane] += deviation * deviation;
      }
    }
    return bins;
  }

  // The sum of squares about the floor. With every variance at its least, 1, it bounds the null chi-square.
  [[nodiscard]] SLUICE_HOST_DEVICE float misfit(float spread, float floor) const {
    return spread + (static_cast<float>(profiles.model.test.points) * (1 - floor) * (1 - floor));
  }
  [[nodiscard]] SLUICE_HOST_DEVICE float least_misfit() const {
    return kSlack * least_null * static_cast<float>(profiles.model.test.points) / profiles.model.group;
  }

  // Moves on to a position. Returns a bit for each lane that may be a candidate of interest there.
  template <u32 Lanes>
  SLUICE_HOST_DEVICE u32 screen(Screened<Lanes>& bins, u32 position) const {
    const GaussianModel& model = profiles.model;
    const u32 reach = model.test.reach;
    for (; bins.near_end < model.end(position, 2 * reach); ++bins.near_end) {
      for (u32 lane = 0; lane < Lanes; ++lane) bins.far[lane] -= row_of(bins, bins.near_end)[lane];
    }
    for (; bins.near_begin < GaussianModel::begin(position, 2 * reach); ++bins.near_begin) {
      for (u32 lane = 0; lane < Lanes; ++lane) bins.far[lane] += row_of(bins, bins.near_begin)[lane];
    }
    PerLane<float, Lanes> core{};
    float weights = 0;
    for (u32 point = GaussianModel::begin(position, reach); point < model.end(position, reach); ++point) {
      const float weight = model.weight(point, position);
      weights += weight;
      for (u32 lane = 0; lane < Lanes; ++lane) core[lane] += weight * row_of(bins, point)[lane];
    }
    const float per_far_point = 1 / static_cast<float>(model.test.points - (bins.near_end - bins.near_begin));
    const float per_weight = 1 / model.core_weight;
    const float least_ratio = kSlack * model.least_ratio();
    const float least = least_misfit();
    u32 hits = 0;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const float floor = bins.far[lane] * bins.scale[lane] * per_far_point;
      const float height = ((core[lane] * bins.scale[lane]) - (floor * weights)) * per_weight;
      bins.floor[lane] = floor;
      bins.height[lane] = height;
      const u32 is_high = height >= least_ratio * floor ? 1 : 0;
      const u32 is_uneven = misfit(bins.spread[lane], floor) >= least * floor * floor ? 1 : 0;
      hits |= (is_high & is_uneven) << lane;
    }
    return hits;
  }

  // A closer bound, with the true variances in the core.
  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE bool may_be_uneven(const Screened<Lanes>& bins, u32 lane, u32 position) const {
    const GaussianModel& model = profiles.model;
    const u32 reach = model.test.reach;
    const float floor = bins.floor[lane];
    const float ratio = bins.height[lane] / floor;
    float bound = misfit(bins.spread[lane], floor);
    for (u32 point = GaussianModel::begin(position, reach); point < model.end(position, reach); ++point) {
      const float seen = (row_of(bins, point)[lane] * bins.scale[lane]) - floor;
      const float excess = 2 * std::sqrt(ratio * model.weight(point, position));
      bound -= seen * seen * excess / (1 + excess);
    }
    return !(bound < least_misfit() * floor * floor);
  }

  SLUICE_HOST_DEVICE void examine(u64 pair, u64 bin, u32 position) const {
    const GaussianModel& model = profiles.model;
    const GaussianTest& test = model.test;
    const BinProfile profile(model, profiles.of(pair, bin), profiles.pitch);
    const u64 order = profiles.order_of(pair, bin, position);
    const u64 first = desk.sieve.first_gaussian_candidate;
    const auto [floor, height] = profile.fit(position);
    if (order != first && !(height >= model.least_ratio() * floor)) return;
    Finding finding{
        .kind = SignalKind::gaussian, .bin = static_cast<u32>(bin), .place = position, .peak = height, .mean = floor};
    profile.set_chisqrs(finding);
    const bool fits = finding.chisqr <= test.chisqr_threshold && finding.null_chisqr >= least_null;
    if (!fits) return;
    finding.reported = height >= test.peak_threshold * floor && finding.null_chisqr >= test.null_threshold;
    if (!finding.reported && order > desk.sieve.first_gaussian_report) return;
    finding.max_power = profile.highest();
    const bool in_first_bin = first <= order && first >= profiles.order_of(pair, bin, 0);
    if (!(finding.max_power > test.power_threshold) || !(in_first_bin || profile.is_promising())) return;
    finding.standing = {static_cast<float>(score.of(finding.chisqr, finding.null_chisqr)), order};
    desk.offer(finding);
  }
};

}  // namespace sluice
