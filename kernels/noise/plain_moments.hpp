// Moments of all the finite samples. Nothing bounds those, so the sums are doubles.
#pragma once

#include "sluice/kernels/noise/few_numbers.hpp"
#include "sluice/kernels/noise/join.hpp"
#include "sluice/kernels/noise/moments.hpp"

namespace sluice {

// Sums of the samples less one of them, which keeps their squares from cancelling.
struct PlainSums {
  double centre = 0;
  double count = 0;
  double sum = 0;
  double squares = 0;

  SLUICE_HOST_DEVICE void add(const PlainSums& more) {
    if (count == 0) centre = more.centre;
    const double shift = more.count == 0 ? 0 : more.centre - centre;
    count += more.count;
    sum += more.sum + (more.count * shift);
    squares += more.squares + (shift * ((2 * more.sum) + (more.count * shift)));
  }

  [[nodiscard]] SLUICE_HOST_DEVICE double mean(double if_empty = 0) const {
    return count == 0 ? if_empty : centre + (sum / count);
  }
  [[nodiscard]] SLUICE_HOST_DEVICE double deviation() const {
    const double spread = count == 0 ? 0 : squares - (sum * (sum / count));
    return spread > 0 ? std::sqrt(spread / count) : 0;
  }
};

// Where the sums of tiles go. With no array of counts, it keeps only the means.
struct PlainResults {
  using Part = PlainSums;
  using Total = PlainSums;

  Moments moments;

  SLUICE_HOST_DEVICE static void add(PlainSums& total, const PlainSums& more) { total.add(more); }
  SLUICE_HOST_DEVICE static bool wants(u64 /*at*/) { return true; }

  SLUICE_HOST_DEVICE void finish(u64 at, const PlainSums& sums) const {
    moments.mean[at] = sums.mean(moments.count == nullptr ? std::numeric_limits<double>::quiet_NaN() : 0);
    if (moments.count == nullptr) return;
    moments.count[at] = sums.count;
    moments.deviation[at] = sums.deviation();
  }
};

template <class Real>
struct SumPlainly {
  using Value = Real;
  using Sum = double;
  static constexpr u32 kTerms = 1;  // the centre
  static constexpr u32 kSums = 3;

  PlainResults results;
  PlainSums* parts;  // null if each tile is one piece

  SLUICE_HOST_DEVICE static void add(std::array<Sum, kSums>& sums, Real sample, const std::array<Real, kTerms>& terms) {
    const double offset = double{sample} - double{terms[0]};
    const bool counts = is_finite(sample);
    sums[0] = counts ? sums[0] + 1 : sums[0];
    sums[1] = counts ? sums[1] + offset : sums[1];
    sums[2] = counts ? std::fma(offset, offset, sums[2]) : sums[2];
  }

  template <class Block>
  SLUICE_HOST_DEVICE void run(Block& block) const {
    block.read();
    block.for_each_slot([](const auto& slot) { slot.set_terms({first_finite(slot)}); });
    block.sum();
    block.for_each_slot([&](const auto& slot) {
      const auto [count, sum, squares] = slot.sums();
      const PlainSums sums{slot.term(0), count, sum, squares};
      if (parts == nullptr) return results.finish(slot.result, sums);
      parts[slot.part] = sums;
    });
  }

 private:
  template <class OwnSlot>
  SLUICE_HOST_DEVICE static Real first_finite(const OwnSlot& slot) {
    Real found = blank_sample<Real>();
    for (u32 top = 0; top < slot.size && !is_finite(found); top += kBatchRows) {
      for (const Real sample : slot.series.batch([&](u32 index) { return top + index; }))
        found = is_finite(found) ? found : sample;
    }
    return is_finite(found) ? found : 0;
  }
};

}  // namespace sluice
